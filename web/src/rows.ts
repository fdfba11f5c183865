// The server's answers, as docs/reference/reports.md and docs/internals/api.md define them.

type Maybe<T> = T | null;

export interface Owner {
  rank: Maybe<number>;
  pid: Maybe<number>;
}

export interface Finding extends Owner {
  rule: string;
  severity: "info" | "warning" | "critical";
  title: string;
  lost_us: Maybe<number>;
  share: Maybe<number>;
  steps: number;
  ranks: Maybe<string>;
  location: Maybe<string>;
  evidence: string;
  advice: Maybe<string>;
  start_us: Maybe<number>;
  end_us: Maybe<number>;
  process: Maybe<number>;
}

export interface Source {
  name: string;
  status: "recorded" | "off" | "unavailable";
  reason: Maybe<string>;
  dropped: number;
  processes: (Owner & Omit<Source, "name" | "processes">)[];
}

export interface Process extends Owner {
  host: Maybe<string>;
  command: Maybe<string>;
  python: Maybe<string>;
  torch: Maybe<string>;
  cuda: Maybe<string>;
  engine_reason: Maybe<string>;
  engine_stop_us: Maybe<number>;
  steps: Maybe<number>;
  outlier_steps: Maybe<number>;
  median_step_us: Maybe<number>;
  capture_slowdown: Maybe<number>;
  loss: Maybe<number>;
}

export interface Device extends Owner {
  id: number;
  name: Maybe<string>;
  utilization: Maybe<number>;
  span_us: number;
  busy_us: number;
  compute_us: Maybe<number>;
  communication_us: Maybe<number>;
  exposed_communication_us: Maybe<number>;
  overlap: Maybe<number>;
  memory_us: Maybe<number>;
  idle_us: Maybe<number>;
  kernel_us: Maybe<number>;
  tensor_core_share: Maybe<number>;
}

export interface Portion extends Owner {
  total_us: number;
  share: Maybe<number>;
}

export interface AcrossRanks {
  figure: string;
  min_us: number;
  min_rank: Maybe<number>;
  min_pid: number;
  median_us: number;
  max_us: number;
  max_rank: Maybe<number>;
  max_pid: number;
}

export interface Summary {
  duration_us: number;
  events: number;
  dropped: number;
  complete: boolean;
  note: Maybe<string>;
  sources: Source[];
  processes: Process[];
  devices: Device[];
  idle: (Portion & { device: number; cause: string })[];
  cpu: (Portion & { layer: string })[];
  across_ranks: AcrossRanks[];
  findings: Finding[];
  highlights: { source: string; report: string; text: string }[];
  repairs: { description: string; count: number; file: string }[];
}

export interface Total {
  name: string;
  count: number;
  total_us: number;
}

export interface Spread extends Total {
  share: Maybe<number>;
  mean_us: number;
  median_us: number;
  min_us: number;
  max_us: number;
}

export interface Kernel extends Spread {
  short_name: string;
  grid: Maybe<string>;
  block: Maybe<string>;
  class: string;
  tensor_core: Maybe<boolean>;
  operator: Maybe<string>;
  location: Maybe<string>;
}

export interface KernelClass {
  class: string;
  total_us: number;
  share: Maybe<number>;
  tensor_core_us: number;
  tensor_core_share: Maybe<number>;
  undetermined_us: number;
}

export interface Operator extends Total {
  self_us: number;
  gpu_us: Maybe<number>;
  self_gpu_us: Maybe<number>;
  flops: Maybe<number>;
}

interface Shaped extends Total {
  inputs: Maybe<string>;
  device: Maybe<string>;
}

export interface OperatorShape extends Shaped {
  self_us: number;
  gpu_us: Maybe<number>;
  flops: Maybe<number>;
}

export interface Arithmetic extends Shaped {
  dtype: Maybe<string>;
  flops: number;
  bytes: Maybe<number>;
  intensity: Maybe<number>;
  tflops: Maybe<number>;
  gbps: Maybe<number>;
  peak_tflops: Maybe<number>;
  peak_gbps: Maybe<number>;
  roof_share: Maybe<number>;
  bound: Maybe<string>;
}

export interface UserRange extends Total {
  mean_us: number;
  gpu_us: Maybe<number>;
  self_gpu_us: Maybe<number>;
}

export interface PythonFunction extends Total {
  file: Maybe<string>;
  line: Maybe<number>;
  kind: string;
  self_us: number;
  gpu_us: Maybe<number>;
}

export interface Step extends Owner {
  step: number;
  start_us: number;
  duration_us: number;
  compute_us: Maybe<number>;
  communication_us: Maybe<number>;
  exposed_communication_us: Maybe<number>;
  memory_us: Maybe<number>;
  input_us: Maybe<number>;
  checkpoint_us: Maybe<number>;
  operators_us: Maybe<number>;
  backward_us: Maybe<number>;
  tokens: Maybe<number>;
  requests: Maybe<number>;
  tflops: Maybe<number>;
  mfu: Maybe<number>;
  flops_coverage: Maybe<number>;
  loss: Maybe<number>;
  loss_reason: Maybe<string>;
  grad_norm: Maybe<number>;
  complete: boolean;
  outlier: boolean;
}

export interface Change {
  name: string;
  short_name: Maybe<string>;
  kind: string;
  baseline_us: number;
  comparison_us: number;
  delta_us: number;
  baseline_count: number;
  comparison_count: number;
  blamed_us: Maybe<number>;
  location: Maybe<string>;
}

export interface DiffSide {
  label: string;
  step: Maybe<number>;
  rank: Maybe<number>;
  steps: number;
  duration_us: number;
}

export interface Diff {
  baseline: DiffSide;
  comparison: DiffSide;
  cause: Maybe<{
    name: string;
    kind: string;
    growth_us: number;
    rank: Maybe<number>;
    location: Maybe<string>;
    waits: boolean;
  }>;
  rows: Change[];
}

export interface Frame {
  depth: number;
  name: string;
  kind: string;
  file: Maybe<string>;
  line: Maybe<number>;
  total_us: number;
  self_us: number;
  baseline_us: Maybe<number>;
  delta_us: Maybe<number>;
}
