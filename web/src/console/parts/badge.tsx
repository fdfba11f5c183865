import { formatCount } from "../../format";
import { VERDICTS } from "../../pages/diagnosis/conclusion";

const TONES = {
  good: ["healthy", "completed", "running", "active"],
  busy: ["collecting", "analyzing", "pending"],
  warning: ["warning", "slow", "overridden"],
  bad: ["fault", "failed", "collection_failed", "hang", "gpu-fault"],
};

export function stateName(state: string): string {
  if (Object.hasOwn(VERDICTS, state)) return VERDICTS[state as keyof typeof VERDICTS];
  return state.charAt(0).toUpperCase() + state.slice(1).replaceAll("_", " ");
}

/** A health, a status or a verdict. */
export function Badge({ of, count }: { of: string; count?: number }) {
  const [tone = ""] = Object.entries(TONES).find(([, states]) => states.includes(of)) ?? [];
  return (
    <span class={`badge ${tone}`}>
      {count === undefined ? stateName(of) : `${formatCount(count)} ${of}`}
    </span>
  );
}

/** How many there are of each state. */
export function Tally({ states }: { states: string[] }) {
  const counts = new Map<string, number>();
  for (const state of states.toSorted()) counts.set(state, (counts.get(state) ?? 0) + 1);
  return (
    <span class="tally">
      {[...counts].map(([state, count]) => (
        <Badge key={state} of={state} count={count} />
      ))}
    </span>
  );
}
