import {
  bytesColumn,
  type Column,
  countColumn,
  shareColumn,
  textColumn,
} from "../../components/columns";
import { DevicePanel } from "../../components/device-panel";
import { idColumn, pidColumn, rankColumn } from "../../components/owner-columns";
import type { Owner } from "../../rows";

/** A row of the `dcgm` report. One that is not known to be the job's has no owner. */
interface Gpu extends Owner {
  host: string | null;
  gpu: number;
  name: string | null;
  utilization: number | null;
  peak_used_bytes: number | null;
  least_free_bytes: number | null;
  power_w: number | null;
  clock_mhz: number | null;
  peak_temperature_c: number | null;
  throttled: number | null;
  throttle_reasons: string | null;
  pcie_generation: number | null;
  pcie_width: number | null;
}

const COLUMNS: Column<Gpu>[] = [
  textColumn("host", "Host", { width: 70 }),
  idColumn("gpu", "GPU", ({ gpu }) => gpu),
  rankColumn(),
  pidColumn(),
  textColumn("name", "Name", { width: 150, grow: 2 }),
  shareColumn("utilization", "Busy", { hint: "Time in which any kernel ran" }),
  bytesColumn("peak_used_bytes", "Peak memory", { width: 108 }),
  bytesColumn("least_free_bytes", "Least free"),
  countColumn("power_w", "Watts", { width: 62, hint: "The mean" }),
  countColumn("clock_mhz", "MHz", { width: 62, hint: "The mean SM clock" }),
  countColumn("peak_temperature_c", "°C", { width: 46, hint: "The peak" }),
  {
    key: "pcie",
    title: "PCIe",
    width: 84,
    value: ({ pcie_generation, pcie_width }) =>
      pcie_generation && pcie_width && `Gen ${pcie_generation} ×${pcie_width}`,
  },
  shareColumn("throttled", "Throttled", { width: 84 }),
  textColumn("throttle_reasons", "By", { width: 110, grow: 2 }),
];

/** Its bits make no curve; the table spells them out. */
const MASK = "throttle reasons";

export function Gpus() {
  return (
    <DevicePanel
      title="GPUs"
      source="dcgm"
      label="GPUs"
      columns={COLUMNS}
      maxRows={8}
      sortKey="gpus"
      charted={(all) => all.filter(({ name }) => name !== MASK)}
    />
  );
}
