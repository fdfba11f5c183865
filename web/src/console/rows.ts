// What the console's API answers: docs/reference/console.md.
import type { VERDICTS } from "../pages/diagnosis/conclusion";

export type Labels = Record<string, string>;

export interface Session {
  name: string;
  role: "viewer" | "operator" | "admin";
  namespaces: string[] | null;
  csrf_token: string;
  version: string;
}

export interface Gpu {
  index: number;
  uuid: string | null;
  name: string | null;
  utilization: number | null;
  memory_used_bytes: number | null;
  memory_bytes: number | null;
  temperature_c: number | null;
}

export interface Process {
  pid: number;
  command: string | null;
  rank: number | null;
  job: string | null;
  container: string | null;
  pod: string | null;
  namespace: string | null;
  gpus: number[] | null;
}

export interface Pod {
  name: string;
  namespace: string;
  phase: string | null;
  exit_reason: string | null;
}

export interface FleetNode {
  name: string;
  health: "healthy" | "warning" | "fault" | "offline";
  reasons: string[] | null;
  seen_us: number | null;
  version: string | null;
  labels: Labels | null;
  gpus: Gpu[] | null;
  process_count: number | null;
  pod_count: number | null;
}

export interface NodeInFull extends FleetNode {
  /** Those of `labels` that an admin set, and not the agent. */
  admin_labels: Labels | null;
  processes: Process[] | null;
  pods: Pod[] | null;
}

/** A pod or a job, on one node. */
export interface Workload {
  name: string;
  kind: "pod" | "job";
  namespace: string | null;
  node: string;
  has_processes: boolean;
}

export interface Target {
  nodes?: string[];
  pods?: string[];
  job?: string;
  namespaces?: string[];
  pids?: number[];
  names?: string[];
}

export interface Parameters {
  target?: Target;
  sources?: string[];
  duration_s?: number;
  steps?: number;
  skip?: number;
  entry_module?: string;
  entry_function?: string;
  /** Of an upload. */
  name?: string;
}

export interface RecordNode {
  name: string;
  status: string;
  reason: string | null;
  bytes: number | null;
}

export interface ConsoleRecord {
  id: string;
  kind: "profile" | "diagnosis" | "upload";
  created_us: number;
  finished_us: number | null;
  author: string;
  parameters: Parameters | null;
  status: "collecting" | "analyzing" | "completed" | "collection_failed" | "cancelled";
  reason: string | null;
  title: string | null;
  verdict: keyof typeof VERDICTS | null;
  node_count: number;
  /** In a list of records, only the first few. */
  nodes: RecordNode[];
  files: { name: string; bytes: number | null }[];
  /** These three are of a diagnosis that a watched job's stall began. */
  stall?: Stall;
  ended?: EndedPod[];
  webhook?: { status: string; attempts: number; reason: string | null } | null;
}

export interface Stall {
  job: string;
  namespace: string | null;
  time_us: number;
  reports: { node: string; incident: string; title: string; location: string | null }[];
}

export interface EndedPod {
  node: string;
  namespace: string;
  pod: string;
  reason: string;
  time_us: number;
}

export interface Config {
  name: string;
  rate_hz: number | null;
  gpu_overhead_percent: number | null;
  triggers: string[] | null;
  slowdown_percent: number | null;
  silence_s: number | null;
  cooldown_s: number | null;
  max_size_bytes: number | null;
  max_age_s: number | null;
  memory_limit_bytes: number | null;
  job: string | null;
  entry_module: string | null;
  entry_function: string | null;
}

export interface Effect {
  node: string;
  status: string;
  reason: string | null;
  since_us: number | null;
}

export interface Plan {
  name: string;
  config: string;
  nodes: string[] | null;
  labels: Labels | null;
  all_nodes: boolean;
  effect: Effect[];
}

export interface Token {
  id: string;
  name: string;
  role: string;
  namespaces: string[] | null;
  node: string | null;
  created_us: number;
  expires_us: number | null;
  revoked_us: number | null;
  /** Only in the answer that creates it. */
  token?: string;
}

export interface AuditEntry {
  id: string;
  time_us: number;
  author: string | null;
  action: string;
  subject: string | null;
  status: number | null;
  address: string | null;
}
