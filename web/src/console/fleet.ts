import { useRouteOf } from "./calls";
import type { FleetNode, Labels, Workload } from "./rows";

export const useNodes = () => useRouteOf<FleetNode[]>("nodes");

const MOST_WORKLOADS = 20_000;
const WORKLOADS_POLL_MS = 10_000;

export const useWorkloads = () =>
  useRouteOf<Workload[]>("jobs", { limit: MOST_WORKLOADS }, () => WORKLOADS_POLL_MS);

const collator = new Intl.Collator("en", { numeric: true });

export const byName = (a: { name: string }, b: { name: string }) =>
  collator.compare(a.name, b.name);

/** Orders by the place of a row's state in `states`, and then by its name. */
export function worstFirst<Row>(states: string[], of: (row: Row) => [state: string, name: string]) {
  return (a: Row, b: Row) => {
    const [[stateA, nameA], [stateB, nameB]] = [of(a), of(b)];
    return states.indexOf(stateA) - states.indexOf(stateB) || collator.compare(nameA, nameB);
  };
}

export const labelsText = (labels: Labels | null) =>
  Object.entries(labels ?? {})
    .map((pair) => pair.join("="))
    .join(", ");

export const listIn = (text: string) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

export function labelsIn(text: string): Labels {
  return Object.fromEntries(
    listIn(text).map((pair) => {
      const [, key, value] = /^([^=]+?)\s*=\s*(.*)$/.exec(pair) ?? [];
      if (!key)
        throw new Error(`The label “${pair}” lacks a key or a value; write it as key=value`);
      return [key, value!];
    }),
  );
}
