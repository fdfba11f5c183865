import { bytesColumn, type Column, countColumn, textColumn } from "../../components/columns";
import { CsvButton } from "../../components/controls";
import { Panel } from "../../components/panel";
import { shortPlace } from "../../format";
import { href } from "../../router";
import { type DeviceMemory, deviceTitle, type Holder } from "./rows";
import { holdingColumns, StackTable } from "./stack-table";
import { useRows } from "./use-rows";

const REPORT = "memory_holders";
const PEAK_REACH_US = 1000;

const COLUMNS: Column<Holder>[] = [
  textColumn("operator", "Operator", { width: 150 }),
  textColumn("location", "Python line", { grow: 1.5, render: (row) => shortPlace(row.location) }),
  textColumn("allocator", "Allocator", { width: 84, grow: 0 }),
  ...holdingColumns(0.5),
  countColumn("allocations", "Allocations", { width: 96 }),
  bytesColumn("total_bytes", "Total", { hint: "Of all its allocations, freed or not" }),
];

function peakLink({ peak_us, pid, rank }: DeviceMemory) {
  if (peak_us == null) return null;
  const [from_us, to_us] = [peak_us - PEAK_REACH_US, peak_us + PEAK_REACH_US].map(Math.round);
  return <a href={href("timeline", { from_us, to_us, pid, rank })}>Show the peak on timeline</a>;
}

export function Holders({ device }: { device: DeviceMemory }) {
  const answer = useRows<Holder>(REPORT, device);
  return (
    <Panel
      title="Who holds the peak"
      note={deviceTitle(device)}
      tools={
        <>
          {peakLink(device)}
          <CsvButton name={REPORT} route="stats" params={{ report: REPORT }} />
        </>
      }
    >
      <StackTable
        answer={answer}
        label="Holders"
        stackLabel="Stack of its largest allocation"
        columns={COLUMNS}
        param="holder"
      />
    </Panel>
  );
}
