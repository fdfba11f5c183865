import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, type Params, request } from "../api";
import { sentence } from "../format";
import "./controls.css";

interface ChoiceProps<Value> {
  label: string;
  value: Value;
  options: [Value, string][];
  onChange: (value: Value) => void;
}

export function Segmented<Value extends string>({
  label,
  value,
  options,
  onChange,
}: ChoiceProps<Value>) {
  return (
    <div class="segmented" role="group" aria-label={label}>
      {options.map(([option, title]) => (
        <button
          key={option}
          type="button"
          aria-pressed={option === value}
          onClick={() => option === value || onChange(option)}
        >
          {title}
        </button>
      ))}
    </div>
  );
}

export function Select({ label, value, options, onChange }: ChoiceProps<string>) {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {options.map(([option, title]) => (
        <option key={option} value={option}>
          {title}
        </option>
      ))}
    </select>
  );
}

interface SearchProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  onEnter?: (event: KeyboardEvent) => void;
}

/** "/" puts the focus in it. */
export function SearchBox({ label, value, onChange, onEnter }: SearchProps) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    function focusOnSlash(event: KeyboardEvent) {
      if (event.key !== "/" || event.defaultPrevented) return;
      if ((event.target as Element).matches("input, textarea")) return;
      event.preventDefault();
      input.current?.select();
    }
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <span class="search-box">
      <input
        ref={input}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        spellcheck={false}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && onEnter?.(event)}
      />
      {!value && <kbd aria-hidden>/</kbd>}
    </span>
  );
}

function save(name: string, csv: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

interface CsvProps {
  name: string;
  route: string;
  params?: Params;
  body?: string;
}

/** Downloads the server's CSV of a route, which has every row and column. */
export function CsvButton({ name, route, params, body }: CsvProps) {
  const load = () => request<string>(route, { ...params, format: "csv" }, { body });
  return <CsvDownload name={name} load={load} />;
}

export function CsvDownload({ name, load }: { name: string; load: () => Promise<string> }) {
  const [state, setState] = useState<"idle" | "busy" | Error>("idle");
  async function download() {
    setState("busy");
    try {
      save(`${name}.csv`, await load());
      setState("idle");
    } catch (error) {
      setState(error as Error);
    }
  }
  return (
    <>
      {state instanceof Error && (
        <span class="control-error" role="alert">
          {sentence(state.message)}
          {state instanceof ApiError && state.failure === "absent" && " Use gputap view."}
        </span>
      )}
      <button
        class="button"
        aria-label="Download CSV"
        title="Download every row and column"
        aria-busy={state === "busy"}
        onClick={() => state === "busy" || void download()}
      >
        <svg
          width="12"
          height="12"
          fill="none"
          stroke="currentColor"
          stroke-width="1.3"
          aria-hidden
        >
          <path d="M6 1v7M3 5.200 6 8.200l3-3M1.500 11h9" />
        </svg>
        CSV
      </button>
    </>
  );
}
