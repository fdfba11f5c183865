// All data comes through here: from the server, or from the answers that `report --html` embeds.

/** Null, undefined and "" are left out. */
export type Params = Record<string, string | number | null | undefined>;

/** `absent`: the saved page lacks the answer. `refused`: the server answered with an error. */
export type Failure = "absent" | "unreachable" | "token" | "refused";

export class ApiError extends Error {
  constructor(
    readonly failure: Failure,
    message: string,
  ) {
    super(message);
  }
}

const embedded = document.getElementById("gputap-answers");
const token = new URLSearchParams(location.search).get("token") ?? "";
let server: { prefix: string; headers: Record<string, string>; isConsole: boolean } = {
  prefix: "",
  headers: token ? { Authorization: `Bearer ${encodeURIComponent(token)}` } : {},
  isConsole: false,
};
let answers: Promise<Record<string, unknown>> | undefined;

let shownRun: number | undefined;

export const isStatic = embedded !== null;

/** `gputap view` and saved pages say what they are; only asking tells a console. */
export const mayBeConsole = !isStatic && !token;

export function sortedParams(params: Params): [string, string][] {
  return Object.entries(params)
    .filter(([, value]) => value != null && value !== "")
    .map(([key, value]): [string, string] => [key, String(value)])
    .sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Later requests are about this run, unless they name another. Undefined if there is only one. */
export function showRun(run: number | undefined): void {
  shownRun = run;
}

const inRun = (route: string, params: Params): Params =>
  route === "status" || route.startsWith("history")
    ? params
    : { ...params, run: params.run ?? shownRun };

/** The name of an answer, such as `stats?format=csv&report=kernels&run=1`; unescaped. */
export const requestKey = (route: string, params: Params = {}) =>
  keyOf(route, inRun(route, params));

function keyOf(route: string, params: Params): string {
  const query = sortedParams(params).map((pair) => pair.join("="));
  return query.length ? `${route}?${query.join("&")}` : route;
}

async function unpack(base64: string): Promise<Record<string, unknown>> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).json()) as Record<string, unknown>;
}

async function readEmbedded(route: string, params: Params): Promise<unknown> {
  answers ??= unpack(embedded?.textContent ?? "").catch(() => {
    throw new ApiError("refused", "This file is damaged or cut short. Ask for it again.");
  });
  const all = await answers;
  const timeline = all[keyOf("timeline", { run: params.run })] as typeof all | undefined;
  const answer = all[keyOf(route, params)] ?? timeline?.[keyOf(route, { ...params, run: null })];
  if (answer === undefined) throw new ApiError("absent", "This saved page does not hold it.");
  if (answer instanceof Object && "error" in answer)
    throw new ApiError("refused", String(answer.error));
  return answer;
}

export interface RequestOptions {
  signal?: AbortSignal;
  /** Makes the request a POST. */
  body?: string;
  /** For JSON.parse. */
  reviver?: (key: string, value: unknown) => unknown;
}

/** The page is a console's, whose cookie says who asks; its trace's routes begin with `prefix`. */
export function enterConsole(csrfToken: string, prefix = ""): void {
  server = { prefix, headers: { "X-CSRF-Token": csrfToken }, isConsole: true };
}

export const isConsole = () => server.isConsole;

/** The text of a successful answer to /api/v1/PATH. Rejects with an ApiError. */
export async function send(path: string, params: Params, init: RequestInit): Promise<string> {
  const query = new URLSearchParams(sortedParams(params)).toString();
  let response: Response;
  let text: string;
  try {
    response = await fetch(`/api/v1/${path}${query && "?"}${query}`, {
      ...init,
      headers: { ...server.headers, ...init.headers },
    });
    text = await response.text();
  } catch (error) {
    if (init.signal?.aborted) throw error;
    throw new ApiError("unreachable", "The server does not answer.");
  }
  if (response.ok) return text;
  if (response.status === 401) {
    dispatchEvent(new Event("tokenrefused"));
    throw new ApiError("token", "The server refused the token.");
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  // A proxy in between answers with pages of its own.
  const words = isConsole() ? `The server answered with status ${response.status}.` : text;
  throw new ApiError("refused", isJson ? (JSON.parse(text) as { error: string }).error : words);
}

async function askServer(route: string, params: Params, options: RequestOptions): Promise<unknown> {
  const { signal, body, reviver } = options;
  const method = body === undefined ? "GET" : "POST";
  const text = await send(`${server.prefix}trace/${route}`, params, { method, signal, body });
  return params.format === "csv" ? text : JSON.parse(text, reviver);
}

/** A route's answer: its JSON or, with `format: "csv"`, a string. Rejects with an ApiError. */
export function request<T>(
  route: string,
  params: Params = {},
  options: RequestOptions = {},
): Promise<T> {
  const answer = isStatic
    ? readEmbedded(route, inRun(route, params))
    : askServer(route, inRun(route, params), options);
  return answer as Promise<T>;
}
