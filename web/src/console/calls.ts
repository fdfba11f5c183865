import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, type Params, send } from "../api";
import type { Answer } from "../use-answer";

/** The server rests for this many times as long as it worked. */
const REST_FACTOR = 4;
const USUAL_POLL_MS = 5000;

/** Escapes what is put in: path`nodes/${name}/labels`. */
export const path = (texts: TemplateStringsArray, ...names: (string | number)[]) =>
  String.raw(texts, ...names.map(encodeURIComponent));

export async function get<T>(route: string, params: Params = {}, signal?: AbortSignal): Promise<T> {
  return JSON.parse(await send(route, params, { signal })) as T;
}

/** Afterwards, all that is polled is asked for again. */
export async function change<T>(method: string, route: string, body: object = {}): Promise<T> {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  try {
    const text = await send(route, {}, { method, ...(method !== "DELETE" && json) });
    return JSON.parse(text || "null") as T;
  } finally {
    dispatchEvent(new Event("consolechange"));
  }
}

export interface Polled<T> extends Answer<T> {
  /** Why `data` could not be brought up to date. */
  staleness?: Error;
}

/** Keeps an answer fresh while the tab is in view. A new `subject` forgets the last. */
export function usePolled<T>(
  subject: string,
  load: (signal: AbortSignal) => Promise<T>,
  everyMs: (data: T) => number = () => USUAL_POLL_MS,
): Polled<T> {
  const [outcome, setOutcome] = useState<{ subject?: string; data?: T; error?: Error }>({});
  const [attempt, setAttempt] = useState(0);
  const retry = () => setAttempt((count) => count + 1);

  useEffect(() => {
    const abort = new AbortController();
    const { signal } = abort;
    let timer: number | undefined;
    async function turn() {
      const began = performance.now();
      let rest = USUAL_POLL_MS;
      try {
        const data = await load(signal);
        if (!signal.aborted) setOutcome({ subject, data });
        rest = Math.max(everyMs(data), REST_FACTOR * (performance.now() - began));
      } catch (failure) {
        const error = failure as Error;
        if (!signal.aborted)
          setOutcome((last) => ({ ...(last.subject === subject && last), subject, error }));
      }
      if (!signal.aborted) timer = setTimeout(() => document.hidden || void turn(), rest);
    }
    void turn();
    addEventListener("consolechange", retry, { signal });
    document.addEventListener("visibilitychange", () => document.hidden || retry(), { signal });
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [subject, attempt]);

  const { data, error } = outcome.subject === subject ? outcome : ({} as typeof outcome);
  return data === undefined ? { error, retry } : { data, staleness: error, retry };
}

export function useRouteOf<T>(route: string, params: Params = {}, everyMs?: (data: T) => number) {
  const load = (signal: AbortSignal) => get<T>(route, params, signal);
  return usePolled(JSON.stringify([route, params]), load, everyMs);
}

const LONGEST_LIST = 1000;

/** Every page of a list, whose rows are known by `key`. */
export function useWholeList<Row>(route: string, key: keyof Row, everyMs?: () => number) {
  async function load(signal: AbortSignal): Promise<Row[]> {
    const rows = new Map<unknown, Row>();
    for (let before: string | undefined; ;) {
      const page = await get<Row[]>(route, { limit: LONGEST_LIST, before }, signal);
      const known = rows.size;
      for (const row of page) rows.set(row[key], row);
      if (page.length !== LONGEST_LIST || rows.size === known) return [...rows.values()];
      before = String(page.at(-1)![key]);
    }
  }
  return usePolled(route, load, everyMs);
}

/** Something that the user starts, one at a time, and that may fail. */
export function useAction() {
  const [state, setState] = useState<"idle" | "busy" | Error>("idle");
  const isRunning = useRef(false);
  async function run(action: () => Promise<unknown>) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState("busy");
    try {
      await action();
      setState("idle");
    } catch (error) {
      setState(error as Error);
    }
    isRunning.current = false;
  }
  return {
    start: (action: () => Promise<unknown>) => void run(action),
    isBusy: state === "busy",
    error: state instanceof Error ? state : undefined,
  };
}

export const failedWith = (error: unknown, failure: ApiError["failure"]) =>
  error instanceof ApiError && error.failure === failure;
