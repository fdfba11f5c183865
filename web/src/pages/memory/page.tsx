import { useAnswer } from "../../use-answer";
import { Allocations } from "./allocations";
import { Host } from "./host";
import type { HostMemory } from "./host-rows";
import { Snapshot } from "./snapshot";

export function MemoryPage() {
  const processes = useAnswer<HostMemory[]>("stats", { report: "host_memory" }).data ?? [];
  const devices = useAnswer<unknown[]>("stats", { report: "memory" }).data;
  // The heap is recorded only for someone who has come for it.
  const hostLeads = devices?.length === 0 || processes.some((row) => row.allocations != null);
  return (
    <div class="page">
      {hostLeads && <Host processes={processes} />}
      <Allocations />
      {!hostLeads && <Host processes={processes} />}
      <Snapshot />
    </div>
  );
}
