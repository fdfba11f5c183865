import { Bar, largest } from "../../components/bars";
import { bytesColumn, type Column, knownColumns } from "../../components/columns";
import { CounterChart } from "../../components/counter-chart";
import type { Counter, Point } from "../../components/counters";
import { idColumn } from "../../components/owner-columns";
import { Panel } from "../../components/panel";
import { Await } from "../../components/states";
import { Table } from "../../components/table";
import { formatBytes, signed } from "../../format";
import { deviceTitle, type Interval, type OnDevice, type StepMemory } from "./rows";
import { useRows } from "./use-rows";

/** The line follows each interval's most, so that no peak is lost. */
export function point(
  { start_us, end_us }: Pick<Point, "start_us" | "end_us">,
  min: number,
  max: number,
): Point {
  return { start_us, end_us, min, mean: max, max };
}

export function curve(
  name: string,
  device: Pick<Counter, "rank" | "pid" | "device">,
  points: Point[],
): Counter {
  const most = largest(points.map(({ max }) => max));
  return {
    ...device,
    ...{ source: "memory", host: null, subject: null, name, unit: "bytes", points },
    ...{ min: 0, mean: most, max: most, last: points.at(-1)?.max ?? 0 },
  };
}

function chartsOf(device: OnDevice, intervals: Interval[]): [string, Counter[]][] {
  const allocated = curve(
    "Allocated",
    device,
    intervals.map((at) => point(at, at.min_allocated_bytes, at.allocated_bytes)),
  );
  const reserved = intervals.flatMap((at) =>
    at.reserved_bytes == null ? [] : [point(at, at.reserved_bytes, at.reserved_bytes)],
  );
  if (!reserved.length) return [["Allocated", [allocated]]];
  if (device.device != null)
    return [["Allocated and reserved", [allocated, curve("Reserved", device, reserved)]]];
  // The process's memory would dwarf the tensors of a few steps.
  return [
    ["Tensors made during the recording", [allocated]],
    ["Anonymous memory, with all that came before", [curve("Reserved", device, reserved)]],
  ];
}

export function OverTime({ device }: { device: OnDevice }) {
  return (
    <Panel title="Memory over time" note={deviceTitle(device)}>
      <Await answer={useRows<Interval>("memory_series", device)}>
        {(intervals) => (
          <div class="counter-charts">
            {chartsOf(device, intervals).map(([title, counters]) => (
              <CounterChart key={title} title={title} counters={counters} figure="Peak" />
            ))}
          </div>
        )}
      </Await>
    </Panel>
  );
}

function stepColumns(rows: StepMemory[]): Column<StepMemory>[] {
  const whole = largest(rows.map((row) => row.peak_allocated_bytes));
  return [
    idColumn("step", "Step", (row) => row.step),
    {
      key: "bar",
      title: "At its end, within its peak",
      width: 200,
      grow: 1,
      numeric: true,
      value: (row) => row.allocated_bytes,
      render: ({ allocated_bytes, peak_allocated_bytes }) => (
        <Bar
          whole={whole}
          parts={[
            { tone: "memory", amount: allocated_bytes },
            { tone: "idle", amount: peak_allocated_bytes - allocated_bytes },
          ]}
        />
      ),
    },
    bytesColumn("allocated_bytes", "At its end"),
    bytesColumn("growth_bytes", "Growth", {
      render: (row) => signed(row.growth_bytes, formatBytes),
    }),
    bytesColumn("peak_allocated_bytes", "Peak"),
    bytesColumn("reserved_bytes", "Reserved"),
  ];
}

export function ByStep({ device }: { device: OnDevice }) {
  const answer = useRows<StepMemory>("memory_steps", device);
  if (answer.data?.length === 0) return null;
  return (
    <Panel title="Memory by step" note={deviceTitle(device)}>
      <Await answer={answer}>
        {(rows) => (
          <Table
            label="Memory by step"
            columns={knownColumns(stepColumns(rows), rows)}
            rows={rows}
            maxRows={8}
          />
        )}
      </Await>
    </Panel>
  );
}
