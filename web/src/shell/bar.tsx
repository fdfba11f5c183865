import { useRef } from "preact/hooks";
import { runNames } from "../comparing";
import { Picker } from "../components/pickers";
import { href, type Route } from "../router";
import { switchTheme, useTheme } from "../theme";
import { pagesOf } from "./pages";
import { type Run, runOf, type Status } from "./status";

export function Bar({ route, status }: { route: Route; status: Status | undefined }) {
  const run = status && runOf(status, route);
  // Each tab leads back to the view that was left there.
  const lastViews = useRef(new Map<string, { run?: number; params: Route["params"] }>()).current;
  lastViews.set(route.page, { run: run?.id, params: route.params });

  function viewOf(id: string, wanted = run?.id): string {
    const last = lastViews.get(id);
    const portable =
      last?.run === wanted
        ? undefined
        : pagesOf(status, run).find((page) => page.id === id)?.portable;
    const kept = Object.entries(last?.params ?? {}).filter(
      ([key]) => portable?.includes(key) ?? true,
    );
    return href(id, { ...Object.fromEntries(kept), run: wanted === run?.id ? null : wanted });
  }

  function pageIn(other: Run | undefined): string {
    return pagesOf(status, other).some(({ id }) => id === route.page) ? route.page : "";
  }

  // History is of the whole store, whichever run the other pages show.
  const isOfRun = route.page !== "history";

  return (
    <header class="bar">
      <Brand version={status?.version} />
      <nav aria-label="Pages">
        {pagesOf(status, run).map(({ id, title }) => (
          <a key={id} href={viewOf(id)} aria-current={id === route.page ? "page" : undefined}>
            {title}
          </a>
        ))}
      </nav>
      {status && status.runs.length > 1 && isOfRun ? (
        <label class="run-switch" title={run?.name}>
          Run
          <Picker
            label="Run"
            choices={runNames(status.runs)}
            value={run?.id}
            onChange={(id) => (location.hash = viewOf(pageIn(status.runs[id ?? -1]), id))}
          />
        </label>
      ) : (
        <h1 title={status?.name}>{status?.name}</h1>
      )}
      {run?.part && isOfRun && (
        <span class="bar-note" title="Only this part of the trace was read">
          {run.part}
        </span>
      )}
      {status?.static && <span class="bar-note">Saved page</span>}
      <ThemeSwitch />
    </header>
  );
}

export function Brand({ version }: { version: string | undefined }) {
  return (
    <span class="brand" title={version && `gputap ${version}`}>
      <svg width="16" height="16" aria-hidden>
        <rect x="1" y="2" width="14" height="3" rx="1" fill="var(--compute)" />
        <rect x="1" y="6.5" width="9" height="3" rx="1" fill="var(--communication)" />
        <rect x="5" y="11" width="5" height="3" rx="1" fill="var(--memory)" />
      </svg>
      gputap
    </span>
  );
}

export function ThemeSwitch() {
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  return (
    <button
      class="theme-switch"
      aria-label={`Switch to the ${otherTheme} theme`}
      title={`Switch to the ${otherTheme} theme`}
      onClick={switchTheme}
    >
      <svg width="16" height="16" aria-hidden>
        <circle cx="8" cy="8" r="6.25" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
      </svg>
    </button>
  );
}
