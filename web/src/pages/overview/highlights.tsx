import { Panel } from "../../components/panel";
import { sentence } from "../../format";
import { href } from "../../router";
import type { Summary } from "../../rows";

const PLACES: Record<string, [title: string, ...link: Parameters<typeof href>]> = {
  comm: ["Collectives", "network"],
  flops: ["FLOPs", "kernels", { table: "flops" }],
  memory: ["Memory", "memory"],
  host_memory: ["Host memory", "memory"],
  osrt: ["Blocking calls", "timeline"],
  dcgm: ["GPU metrics", "system"],
  rdma: ["RDMA", "network"],
  net: ["TCP", "network"],
  cpu: ["CPU", "system"],
};

export function Highlights({ rows }: { rows: Summary["highlights"] }) {
  if (!rows.length) return null;
  return (
    <Panel title="Also recorded">
      <ul class="gaps highlights">
        {rows.map(({ source, text }) => {
          const [title, page, params] = PLACES[source] ?? [source, "timeline"];
          return (
            <li key={source}>
              <a href={href(page, params)}>{title}</a>
              <span>{sentence(text)}</span>
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}
