import { isConsole } from "../api";
import { sentence } from "../format";
import type { Source, Summary } from "../rows";
import { useAnswer } from "../use-answer";
import { Empty } from "./states";

const SOURCES = {
  gpu: ["No GPU work in this trace", "The job ran no kernel while it was recorded."],
  torch: ["No operators in this trace", "The job ran no PyTorch operator while it was recorded."],
  pystack: [
    "No Python calls in this trace",
    "Record with gputap attach, or with torch.profiler and with_stack=True.",
  ],
  nvtx: ["No ranges in this trace", "The job began no NVTX or record_function range."],
  comm: ["No collectives in this trace", "Record every rank with -t gpu,torch,comm."],
  net: ["No TCP traffic in this trace", "Record as root with gputap attach -t gpu,torch,net."],
  cpu: ["No CPU samples in this trace", "Record with gputap attach -t gpu,torch,cpu."],
  dcgm: ["No GPU metrics in this trace", "Record with gputap attach -t gpu,torch,dcgm."],
  rdma: ["No RDMA counters in this trace", "Record with gputap attach -t gpu,torch,rdma."],
  memory: [
    "No allocations in this trace",
    "Record with -t gpu,memory, or with torch.profiler and profile_memory=True.",
  ],
  snapshot: [
    "No snapshot of the CUDA allocator in this trace",
    "Record with -t snapshot, or open a pickle from torch.cuda.memory._dump_snapshot().",
  ],
  shapes: [
    "No shapes in this trace",
    "Record with -t gpu,shapes, or with torch.profiler and record_shapes=True.",
  ],
  flops: [
    "No FLOPs in this trace",
    "They take products, convolutions or attention, recorded with -t gpu,flops, or with torch.profiler and record_shapes=True.",
  ],
  steps: [
    "No steps in this trace",
    "Record for longer, or name the step's function with --step-entry. With torch.profiler, call prof.step().",
  ],
} as const;

export const isUnasked = ({ reason }: Source) => reason === "not asked for; add it to -t";

export type SourceName = keyof typeof SOURCES;

/** The empty state of a view whose source gave nothing, with the trace's own reason. */
export function Missing({ source }: { source: SourceName }) {
  const { data: summary } = useAnswer<Summary>("summary");
  const [title, remedy] = SOURCES[source];
  const status = summary?.sources.find(({ name }) => name === source);
  const asking = isConsole() ? `choose ${source} in a new profile` : `add ${source} to -t`;
  const reason = status && isUnasked(status) ? `Not asked for; ${asking}` : status?.reason;
  return <Empty title={title}>{summary && (reason ? sentence(reason) : remedy)}</Empty>;
}
