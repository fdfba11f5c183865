// The reports that docs/reference/memory.md defines.
import { processName } from "../../format";
import type { Owner } from "../../rows";

type Bytes = number | null;

/** `device` is null for the CPU. */
export interface OnDevice extends Owner {
  process: number;
  file: string | null;
  device: number | null;
  name: string;
}

export interface DeviceMemory extends OnDevice {
  allocated_bytes: Bytes;
  reserved_bytes: Bytes;
  peak_allocated_bytes: Bytes;
  peak_us: number | null;
  initial_bytes: Bytes;
  growth_bytes: Bytes;
  allocations: number | null;
  other_cuda_bytes: Bytes;
  peak_driver_bytes: Bytes;
  pool_reserved_bytes: Bytes;
  device_used_bytes: Bytes;
  device_total_bytes: Bytes;
}

export interface Holder extends OnDevice {
  allocator: string;
  at_peak_bytes: Bytes;
  share: number | null;
  at_end_bytes: number;
  allocations: number | null;
  total_bytes: Bytes;
  operator: string | null;
  location: string | null;
  stack: string | null;
}

export interface StepMemory extends OnDevice {
  step: number;
  allocated_bytes: number;
  growth_bytes: Bytes;
  peak_allocated_bytes: number;
  reserved_bytes: Bytes;
}

export interface Interval extends OnDevice {
  start_us: number;
  end_us: number;
  min_allocated_bytes: number;
  allocated_bytes: number;
  reserved_bytes: Bytes;
}

export const deviceKey = ({ process, device }: OnDevice) => `${process}-${device ?? "cpu"}`;

export function deviceTitle(row: OnDevice): string {
  const owner = (row.rank ?? row.pid) == null ? row.file : processName(row);
  return owner ? `${row.name} of ${owner}` : row.name;
}
