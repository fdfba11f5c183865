// The shapes of docs/internals/api.md.

export interface Process {
  id: number;
  host: string | null;
  pid: number | null;
  rank: number | null;
  command: string | null;
  /** Of a group of a host's counters, which the page makes. */
  title?: string;
}

export interface Lane {
  id: number;
  process: number;
  type: "steps" | "thread" | "stream" | "annotations" | "markers" | "gaps" | "counter";
  name: string;
  device: number | null;
  rows: number;
  events: number;
  too_deep: number;
  idle: boolean;
  min: number | null;
  max: number | null;
  unit: string | null;
  source: string | null;
  of_host: boolean;
}

export interface Layout {
  start_us: number;
  end_us: number;
  top_level: number;
  processes: Process[];
  lanes: Lane[];
  steps: { step: number; start_us: number; end_us: number }[];
}

export interface Columns {
  row: number[];
  start: number[];
  duration: number[];
  name: number[];
}

export interface LaneAnswer {
  lane: number;
  exact: boolean;
  slices?: Columns & { self?: number[] };
  merged?: Columns & { count: number[]; busy: number[]; rare: number[] };
  points?: { start: number[] } & Record<"min" | "max" | "last", (number | null)[]>;
}

export interface Names {
  names: string[];
  kinds: string[];
  /** Empty but for kernels. */
  short_names: string[];
  communicates: number[];
}

export interface TileAnswer extends Names {
  start_us: number;
  grain_ns: number;
  lanes: LaneAnswer[];
}

export interface Position {
  lane: number;
  row: number;
  start_us: number;
}

export interface Place extends Position {
  duration_us: number;
  name: string;
  kind: string;
  communicates: boolean;
}

export interface Link extends Place {
  relation: "launch" | "operator" | "forward" | "flow_in" | "work" | "backward" | "flow_out";
}

export const leadsAway = (link: Link): boolean =>
  ["work", "backward", "flow_out"].includes(link.relation);

/** A saved page may hold no more than the place. */
export interface EventDetails extends Place {
  self_us?: number | null;
  step?: number | null;
  file?: string | null;
  line?: number | null;
  note?: string | null;
  args?: Record<string, unknown> | null;
  stack?: { name: string; file: string | null; line: number | null }[] | null;
  links?: Link[] | null;
  more_links?: boolean;
  ncu?: { command: string | null; note: string | null } | null;
  previous?: Place | null;
  next?: Place | null;
}

export interface ArrowsAnswer {
  from_lane: number[];
  from_row: number[];
  from_us: number[];
  to_lane: number[];
  to_row: number[];
  to_us: number[];
}

export interface AreaRow {
  name: string;
  kind: string;
  count: number;
  total_us: number;
  self_us: number | null;
  mean_us: number;
  communicates: boolean;
}

export interface Matches {
  count: number;
  next: Place | null;
  previous: Place | null;
  next_number: number | null;
  previous_number: number | null;
}

export interface Packed {
  top_level: number;
  finest_level: number | null;
  whole: boolean;
  details: boolean;
}
