import type { ComponentChildren } from "preact";
import { ApiError, isConsole } from "../api";
import { sentence } from "../format";
import type { Answer } from "../use-answer";
import "./states.css";

export function Loading({
  what = "Loading",
  progress,
}: {
  what?: string;
  progress?: number | null;
}) {
  const percent = progress == null ? undefined : Math.floor(progress * 100);
  return (
    <div class="state loading" role="status">
      <div class="progress" role="progressbar" aria-label={what} aria-valuenow={percent}>
        <div style={{ width: percent === undefined ? undefined : `${percent}%` }} />
      </div>
      <p>{percent === undefined ? `${what}…` : `${what}: ${percent}%`}</p>
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="state" role="status">
      <h2>{title}</h2>
      {children && <p>{children}</p>}
    </div>
  );
}

export function NotInFile({ title = "Not in this saved page" }: { title?: string }) {
  return (
    <Empty title={title}>
      This needs the trace itself. Open it with <code>gputap view TRACE</code>
    </Empty>
  );
}

function explain(error: Error): [string, ComponentChildren] {
  switch (error instanceof ApiError && error.failure) {
    case "unreachable":
      if (isConsole()) return ["The server does not answer", "It may be restarting."];
      return [
        "The server does not answer",
        <>
          If <code>gputap view</code> has ended, run it again and open the address that it prints.
          If you reach it through a tunnel, check that.
        </>,
      ];
    case "token":
      if (isConsole()) return ["Your session has ended", "Sign in again."];
      return [
        "The token is missing or wrong",
        <>
          Open the whole address that <code>gputap view</code> printed, with its{" "}
          <code>?token=</code>. Each start makes a new one.
        </>,
      ];
    default:
      return ["This cannot be shown", sentence(error.message)];
  }
}

export function Failed({ error, retry }: { error: Error; retry?: () => void }) {
  if (error instanceof ApiError && error.failure === "absent") return <NotInFile />;
  const [title, remedy] = explain(error);
  return (
    <div class="state" role="alert">
      <h2>{title}</h2>
      <p>{remedy}</p>
      {retry && error instanceof ApiError && (error.failure === "unreachable" || isConsole()) && (
        <button class="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

interface AwaitProps<T> {
  answer: Answer<T>;
  what?: string;
  children: (data: T) => ComponentChildren;
}

/** Its children once the answer is there; until then, the wait or the error. */
export function Await<T>({ answer, what, children }: AwaitProps<T>) {
  if (answer.error) return <Failed error={answer.error} retry={answer.retry} />;
  if (answer.data === undefined) return <Loading what={what} />;
  return <>{children(answer.data)}</>;
}
