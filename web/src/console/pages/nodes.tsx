import { useMemo } from "preact/hooks";
import type { Column } from "../../components/columns";
import { SearchBox, Select } from "../../components/controls";
import { Panel } from "../../components/panel";
import { Empty } from "../../components/states";
import { Table } from "../../components/table";
import { useUrlSort } from "../../components/url-sort";
import { href, setParams, useRoute } from "../../router";
import { matcher } from "../../search";
import { byName, labelsText, useNodes } from "../fleet";
import { nodePage } from "../links";
import { stateName, Tally } from "../parts/badge";
import { actionsColumn, badgeColumn, linkColumn, wordsColumn } from "../parts/columns";
import { Live } from "../parts/problem";
import { StartLinks } from "../parts/target";
import type { FleetNode } from "../rows";
import { useRights } from "../session";

const WORST_FIRST = ["fault", "warning", "offline", "healthy"];

const distinct = (names: (string | null)[]) => [...new Set(names)].filter(Boolean).join(", ");

const gpusOf = ({ gpus }: FleetNode) =>
  gpus?.length ? `${gpus.length} × ${distinct(gpus.map(({ name }) => name))}` : "None";

const lengthColumn = (key: "processes" | "pods", title: string): Column<FleetNode> => ({
  key,
  title,
  value: (node) => node[key]?.length,
  numeric: true,
  width: 84,
});

const COLUMNS: Column<FleetNode>[] = [
  linkColumn(
    "Node",
    ({ name }) => name,
    ({ name }) => nodePage(name),
    { width: 160 },
  ),
  badgeColumn("Health", ({ health }) => health, 90),
  wordsColumn("Reason", ({ reasons }) => reasons?.join("; "), { grow: 2 }),
  wordsColumn("GPUs", gpusOf),
  lengthColumn("processes", "Processes"),
  lengthColumn("pods", "Pods"),
  wordsColumn("Jobs", ({ processes }) => distinct((processes ?? []).map(({ job }) => job))),
  wordsColumn("Labels", ({ labels }) => labelsText(labels)),
];

const ACTIONS = actionsColumn<FleetNode>(
  140,
  ({ name, health }) => health !== "offline" && <StartLinks subject={name} nodes={name} />,
);

const textOf = (node: FleetNode) =>
  [
    node.name,
    node.reasons,
    gpusOf(node),
    labelsText(node.labels),
    node.processes?.map(({ pid, command, job }) => [pid, command, job]),
    node.pods?.map(({ namespace, name }) => `${namespace}/${name}`),
  ].join(" ");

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
  const searchable = useMemo(() => {
    const rank = ({ health }: FleetNode) => WORST_FIRST.indexOf(health);
    return nodes
      .toSorted((a, b) => rank(a) - rank(b) || byName(a, b))
      .map((node) => ({ node, text: textOf(node) }));
  }, [nodes]);
  const matches = matcher(search);
  const rows = searchable
    .filter(({ node, text }) => (!health || node.health === health) && matches(text))
    .map(({ node }) => node);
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
