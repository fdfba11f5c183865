import { useMemo } from "preact/hooks";
import { type Column, countColumn } from "../../components/columns";
import { SearchBox, Select } from "../../components/controls";
import { Panel } from "../../components/panel";
import { Empty } from "../../components/states";
import { Table } from "../../components/table";
import { useUrlSort } from "../../components/url-sort";
import { href, setParams, useRoute } from "../../router";
import { matcher } from "../../search";
import { labelsText, useNodes, useWorkloads, worstFirst } from "../fleet";
import { nodePage } from "../links";
import { stateName, Tally } from "../parts/badge";
import { actionsColumn, badgeColumn, linkColumn, wordsColumn } from "../parts/columns";
import { Live } from "../parts/problem";
import { StartLinks } from "../parts/target";
import type { FleetNode, Workload } from "../rows";
import { useRights } from "../session";

const WORST_FIRST = ["fault", "warning", "offline", "healthy"];

const distinct = (names: (string | null)[]) => [...new Set(names)].filter(Boolean).join(", ");

const gpusOf = ({ gpus }: FleetNode) =>
  gpus?.length
    ? `${gpus.length} × ${distinct(gpus.map(({ name }) => name)).replace(/^NVIDIA /, "")}`
    : "";

type Row = FleetNode & { jobs: string; text: string };

const COLUMNS: Column<Row>[] = [
  linkColumn(
    "Node",
    ({ name }) => name,
    ({ name }) => nodePage(name),
    { width: 200 },
  ),
  badgeColumn("Health", ({ health }) => health, 90),
  wordsColumn("Reason", ({ reasons }) => reasons?.join("; "), { grow: 2 }),
  wordsColumn("GPUs", gpusOf),
  countColumn("process_count", "Processes"),
  countColumn("pod_count", "Pods", { width: 60 }),
  wordsColumn("Running", ({ jobs }) => jobs),
  wordsColumn("Labels", ({ labels }) => labelsText(labels)),
];

const ACTIONS = actionsColumn<Row>(
  140,
  ({ name, health }) => health !== "offline" && <StartLinks subject={name} nodes={name} />,
);

function rowsOf(nodes: FleetNode[], workloads: Workload[]): Row[] {
  const running = new Map(nodes.map(({ name }) => [name, [] as Workload[]]));
  for (const workload of workloads) running.get(workload.node)?.push(workload);
  return nodes
    .toSorted(worstFirst(WORST_FIRST, ({ health, name }) => [health, name]))
    .map((node) => {
      const own = running.get(node.name)!;
      const words = own.map(({ namespace, name }) => `${namespace ?? ""}/${name}`);
      const text = [node.name, node.reasons, gpusOf(node), labelsText(node.labels), words].join(
        " ",
      );
      return {
        ...node,
        jobs: distinct(own.map(({ name, has_processes }) => (has_processes ? name : null))),
        text,
      };
    });
}

export function NodesPage() {
  return (
    <div class="page">
      <Live answer={useNodes()}>
        {(nodes) => (nodes.length ? <Nodes nodes={nodes} /> : <NoNodes />)}
      </Live>
    </div>
  );
}

function Nodes({ nodes }: { nodes: FleetNode[] }) {
  const { search = "", health = "" } = useRoute().params;
  const { operates } = useRights();
  const sorting = useUrlSort("sort");
  const workloads = useWorkloads().data;
  const all = useMemo(() => rowsOf(nodes, workloads ?? []), [nodes, workloads]);
  const matches = matcher(search);
  const rows = all.filter((row) => (!health || row.health === health) && matches(row.text));
  return (
    <Panel
      title="Nodes"
      class="fills"
      note={<Tally states={nodes.map(({ health }) => health)} />}
      tools={
        <>
          <Select
            label="Health"
            value={health}
            options={["", ...WORST_FIRST].map((state) => [state, stateName(state) || "Any health"])}
            onChange={(health) => setParams({ health })}
          />
          <SearchBox
            label="Search nodes, pods, jobs"
            value={search}
            onChange={(search) => setParams({ search })}
          />
        </>
      }
    >
      {rows.length ? (
        <Table
          label="Nodes"
          columns={operates ? [...COLUMNS, ACTIONS] : COLUMNS}
          rows={rows}
          subject={`${health} ${search}`}
          {...sorting}
        />
      ) : (
        <Empty title="No node matches" />
      )}
    </Panel>
  );
}

function NoNodes() {
  const { administers, seesAll } = useRights();
  if (!seesAll)
    return (
      <Empty title="No node runs a pod of your namespaces">They appear here once one does.</Empty>
    );
  return (
    <Empty title="No node has joined yet">
      Each node runs <code>gputap agent</code> with a join token.{" "}
      {administers ? (
        <a href={href("tokens", { role: "join" })}>Create one, and get the command</a>
      ) : (
        "Ask an admin for one."
      )}
    </Empty>
  );
}
