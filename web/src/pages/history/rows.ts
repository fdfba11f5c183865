// The answers of the routes under `history`, as docs/internals/api.md defines them.
import type { Change, Frame } from "../../rows";
import type { Run } from "../../shell/status";
import type { Ruling, StackGroup } from "../diagnosis/rows";

export type Measure = "cpu" | "gpu";

export interface Watched {
  id: string;
  pid: number;
  rank: number | null;
  role: string | null;
  job: string | null;
  pod: string | null;
  command: string | null;
  from_us: number;
  to_us: number;
  is_live: boolean;
  sources: { name: string; status: string; reason: string | null }[];
}

export interface Incident {
  id: string;
  kind: "slow" | "hang";
  process: string | null;
  pids: number[] | null;
  time_us: number;
  end_us: number | null;
  title: string | null;
  location: string | null;
}

export interface History {
  host: string | null;
  is_live: boolean;
  processes: Watched[];
  incidents: Incident[];
  unreadable: string[];
}

export interface Loads {
  peak: number | null;
  /** By column, then by row. Null was not observed. */
  cells: ((number | null)[] | null)[];
}

export interface Heat extends Record<Measure, Loads> {
  from_us: number;
  column_us: number;
  rows: number;
  cell_us: number;
  step_us: (number | null)[];
  gpu_utilisation: (number | null)[];
}

export interface Coverage {
  observed_us: number;
  watched_us: number;
  samples: number;
}

export interface Flame extends Coverage {
  rows: Frame[];
  is_estimate: boolean;
  baseline: Coverage | null;
}

export interface Stack extends StackGroup {
  is_driving: boolean | null;
  location: string | null;
  /** From the innermost frame. */
  stack: string[] | null;
}

/** What is read from its file may be absent. */
export interface IncidentReport {
  folder: string;
  runs: (Run & { file: string })[];
  pid?: number | null;
  rank?: number | null;
  baseline_step_us?: number | null;
  step_us?: number | null;
  failure?: string | null;
  diff?: Change[] | null;
  findings?: Ruling[] | null;
  diagnosis?: { verdict?: string; findings?: Ruling[]; stacks?: Stack[] } | null;
}

export const sourceOf = ({ sources }: Watched, name: string) =>
  sources.find((source) => source.name === name);
