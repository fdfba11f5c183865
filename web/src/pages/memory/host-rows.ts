// The reports that docs/reference/memory.md defines.
import type { Owner } from "../../rows";

type Figure = number | null;

export interface OfProcess extends Owner {
  process: number;
}

export interface HostMemory extends OfProcess {
  peak_heap_bytes: Figure;
  heap_bytes: Figure;
  total_bytes: Figure;
  allocations: Figure;
  is_estimate: boolean | null;
  peak_resident_bytes: Figure;
  resident_bytes: Figure;
  command: string | null;
}

export interface HostInterval extends OfProcess {
  start_us: number;
  end_us: number;
  min_heap_bytes: Figure;
  heap_bytes: Figure;
  resident_bytes: Figure;
}

export interface HeapStack extends OfProcess {
  at_peak_bytes: number;
  share: number | null;
  at_end_bytes: number;
  at_end_blocks: number;
  total_bytes: number;
  allocations: number;
  is_estimate: boolean;
  where: string;
  stack: string | null;
}
