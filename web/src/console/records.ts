// What the pages say about a record.
import { plural } from "../format";
import { path, useRouteOf } from "./calls";
import type { ConsoleRecord } from "./rows";

export const KINDS = { profile: "Profile", diagnosis: "Diagnosis", upload: "Upload" };

/** The name under which all nodes' traces are downloaded as one. */
export const MERGED_FILE = "all.tap";

const NAMED_TARGETS = 3;

export const isActive = ({ status }: ConsoleRecord) =>
  status === "collecting" || status === "analyzing";

export const hasReport = ({ status }: ConsoleRecord) => status === "completed";

export const failedNodes = ({ nodes }: ConsoleRecord) =>
  nodes.filter(({ status }) => /failed$/.test(status));

/** These gave data, but less than was asked for. */
export const partialNodes = ({ nodes }: ConsoleRecord) =>
  nodes.filter(({ status, reason }) => status === "completed" && reason);

export const pollingOf = (records: ConsoleRecord[]) => (records.some(isActive) ? 500 : 5000);

export const useRecord = (id: string) =>
  useRouteOf<ConsoleRecord>(path`records/${id}`, {}, (record) => pollingOf([record]));

function few(noun: string, names: (string | number)[] | undefined): string | undefined {
  if (!names?.length) return undefined;
  if (names.length > NAMED_TARGETS) return plural(names.length, noun);
  return `${noun}${names.length > 1 ? "s" : ""} ${names.join(", ")}`;
}

const listed = (...parts: (string | number | false | null | undefined)[]) =>
  parts.filter(Boolean).join(" · ");

export function targetOf({ parameters, title, stall }: ConsoleRecord): string {
  if (stall)
    return listed(`stalled job ${stall.job}`, stall.namespace && `namespace ${stall.namespace}`);
  const { nodes, pods, job, namespaces, pids, names } = parameters?.target ?? {};
  const parts = [
    few("namespace", namespaces),
    few("node", nodes),
    few("pod", pods),
    few("PID", pids),
    few("name", names),
  ];
  return listed(job && `job ${job}`, ...parts) || (parameters?.name ?? title ?? "");
}

export function settingsOf({ parameters }: ConsoleRecord): string {
  const { duration_s, steps, skip, entry_module, entry_function, sources } = parameters ?? {};
  return listed(
    steps ? plural(steps, "step") : duration_s != null && `${duration_s} s`,
    skip && `skip ${skip}`,
    entry_function && `${entry_module}:${entry_function}`,
    sources?.join(", "),
  );
}
