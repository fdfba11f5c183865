// The reports of a snapshot; docs/reference/memory.md defines their fields.
import type { Owner } from "../../rows";

export interface InHeap extends Owner {
  process: number;
  device: number;
}

export interface Heap extends InHeap {
  segments: number;
  blocks: number;
  reserved_bytes: number;
  allocated_bytes: number;
  pending_bytes: number;
  stranded_bytes: number;
  releasable_bytes: number;
  pooled_bytes: number;
  largest_free_bytes: number;
  fragmentation: number | null;
  out_of_memory: number;
  command: string | null;
}

export interface Block {
  bytes: number;
  state: "allocated" | "pending" | "free";
  stack: number | null;
}

export interface Segment extends InHeap {
  address: string;
  bytes: number;
  stranded_bytes: number;
  type: string | null;
  stream: number | null;
  pool: string | null;
  layout: Block[];
}

export interface BlockStack extends InHeap {
  stack: number;
  bytes: number;
  share: number | null;
  blocks: number;
  stranded_bytes: number;
  location: string | null;
  frames: { name: string | null; file: string | null; line: number | null }[];
}

export const heapKey = ({ process, device }: InHeap) => `${process}.${device}`;
