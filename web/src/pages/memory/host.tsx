import {
  bytesColumn,
  type Column,
  countColumn,
  knownColumns,
  textColumn,
} from "../../components/columns";
import { CsvButton } from "../../components/controls";
import { CounterChart } from "../../components/counter-chart";
import { ownerColumns } from "../../components/owner-columns";
import { Panel } from "../../components/panel";
import { Await } from "../../components/states";
import { Table } from "../../components/table";
import { processName } from "../../format";
import { numberParam, setParams, useRoute } from "../../router";
import type { HeapStack, HostInterval, HostMemory } from "./host-rows";
import { curve, point } from "./levels";
import { holdingColumns, StackTable } from "./stack-table";
import { useRowsOf } from "./use-rows";

const estimateColumn = <Row extends { is_estimate: boolean | null }>(): Column<Row> => ({
  key: "is_estimate",
  title: "Figures",
  width: 84,
  hint: "Small blocks are sampled where there are many",
  value: ({ is_estimate }) => (is_estimate == null ? null : is_estimate ? "estimated" : "exact"),
});

const PROCESS_COLUMNS: Column<HostMemory>[] = [
  textColumn("command", "Command", { grow: 1.5 }),
  bytesColumn("peak_heap_bytes", "Heap peak", {
    hint: "Blocks of malloc and new that were allocated during the recording",
  }),
  bytesColumn("heap_bytes", "Heap at end", { width: 104 }),
  bytesColumn("total_bytes", "Allocated", { hint: "Freed or not" }),
  countColumn("allocations", "Blocks", { width: 96 }),
  estimateColumn(),
  bytesColumn("peak_resident_bytes", "Resident peak", { width: 116 }),
  bytesColumn("resident_bytes", "Resident at end", { width: 128 }),
];

const STACK_COLUMNS: Column<HeapStack>[] = [
  textColumn("where", "Where", { grow: 2 }),
  ...holdingColumns(0.3),
  countColumn("at_end_blocks", "Blocks at end", { width: 112 }),
  bytesColumn("total_bytes", "Allocated", { hint: "Freed or not" }),
  countColumn("allocations", "Blocks", { width: 96 }),
  estimateColumn(),
];

function curvesOf(owner: HostMemory, intervals: HostInterval[]) {
  const heap = intervals.flatMap((at) =>
    at.heap_bytes == null ? [] : [point(at, at.min_heap_bytes ?? 0, at.heap_bytes)],
  );
  const resident = intervals.flatMap((at) =>
    at.resident_bytes == null ? [] : [point(at, at.resident_bytes, at.resident_bytes)],
  );
  const onHost = { rank: owner.rank, pid: owner.pid, device: null };
  return [curve("Heap", onHost, heap), curve("Resident", onHost, resident)].filter(
    ({ points }) => points.length,
  );
}

function OverTime({ owner }: { owner: HostMemory }) {
  const lacking =
    owner.peak_heap_bytes == null
      ? "; --heap-memory-usage adds the heap"
      : owner.peak_resident_bytes == null
        ? "; --host-memory-sampling adds resident memory"
        : "";
  return (
    <Panel title="Host memory over time" note={processName(owner) + lacking}>
      <Await answer={useRowsOf<HostInterval>("host_memory_series", owner)}>
        {(intervals) => {
          const curves = curvesOf(owner, intervals);
          const title = curves.length > 1 ? "Heap and resident memory" : (curves[0]?.name ?? "");
          return (
            <div class="counter-charts">
              <CounterChart title={title} counters={curves} figure="Peak" />
            </div>
          );
        }}
      </Await>
    </Panel>
  );
}

function Stacks({ owner }: { owner: HostMemory }) {
  const answer = useRowsOf<HeapStack>("heap", owner);
  return (
    <Panel
      title="Heap by stack"
      note={processName(owner)}
      tools={<CsvButton name="heap" route="stats" params={{ report: "heap" }} />}
    >
      <StackTable
        answer={answer}
        what="Adding up blocks"
        label="Heap stacks"
        stackLabel="Stack that allocates"
        columns={STACK_COLUMNS}
        param="stack"
        initial={0}
      />
    </Panel>
  );
}

/** The processes, and then the chosen one's heap and resident memory. */
export function Host({ processes }: { processes: HostMemory[] }) {
  const { params } = useRoute();
  const chosen = processes.find((row) => row.process === numberParam(params.of)) ?? processes[0];
  if (!chosen) return null;
  return (
    <>
      <Panel
        title="Host memory by process"
        note={processes.length > 1 && "Choose a row for the panels below"}
      >
        <Table
          label="Host memory by process"
          columns={knownColumns([...ownerColumns(processes), ...PROCESS_COLUMNS], processes)}
          rows={processes}
          maxRows={8}
          selected={chosen}
          onSelect={(row) => setParams({ of: row.process, stack: null })}
        />
      </Panel>
      <OverTime owner={chosen} />
      {chosen.peak_heap_bytes != null && <Stacks owner={chosen} />}
    </>
  );
}
