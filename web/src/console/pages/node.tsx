import { useState } from "preact/hooks";
import {
  bytesColumn,
  type Column,
  figureColumn,
  knownColumns,
  textColumn,
} from "../../components/columns";
import { Facts, Panel } from "../../components/panel";
import { Table } from "../../components/table";
import { formatAmount, sentence } from "../../format";
import { formatMoment } from "../../pages/history/clock";
import { href, useRoute } from "../../router";
import { change, path, useRouteOf } from "../calls";
import { labelsIn, labelsText } from "../fleet";
import { consolePage, goTo, historyPage } from "../links";
import { Badge } from "../parts/badge";
import { actionsColumn, wordsColumn } from "../parts/columns";
import { Dialog, useConfirmation } from "../parts/dialog";
import { type Entries, Field, Form } from "../parts/form";
import { Live } from "../parts/problem";
import { StartLinks } from "../parts/target";
import type { NodeInFull, Gpu, Pod, Process } from "../rows";
import { useRights } from "../session";

const MOST_ROWS = 16;

const GPU_COLUMNS: Column<Gpu>[] = [
  figureColumn("index", "GPU", String, { width: 56 }),
  textColumn("name", "Model"),
  textColumn("uuid", "UUID"),
  figureColumn("utilization", "Utilisation", (value) => formatAmount(value, "percent")),
  bytesColumn("memory_used_bytes", "Memory used", { width: 110 }),
  bytesColumn("memory_bytes", "Memory"),
  figureColumn("temperature_c", "Temperature", (value) => formatAmount(value, "°C"), {
    width: 110,
  }),
];

const PROCESS_COLUMNS: Column<Process>[] = [
  figureColumn("pid", "PID", String),
  figureColumn("rank", "Rank", String, { width: 60 }),
  textColumn("command", "Command", { grow: 4 }),
  textColumn("job", "Job"),
  textColumn("namespace", "Namespace"),
  textColumn("pod", "Pod", { grow: 3 }),
  textColumn("container", "Container"),
  { key: "gpus", title: "GPUs", value: ({ gpus }) => gpus?.join(", ") || null, width: 90 },
];

const POD_COLUMNS: Column<Pod>[] = [
  textColumn("namespace", "Namespace"),
  textColumn("name", "Pod", { grow: 2 }),
  textColumn("phase", "Phase"),
  wordsColumn("Exit reason", ({ exit_reason }) => exit_reason, { grow: 2 }),
];

export function NodePage() {
  const { name = "" } = useRoute().params;
  return (
    <div class="page">
      <Live answer={useRouteOf<NodeInFull>(path`nodes/${name}`)}>
        {(node) => <NodeDetails node={node} />}
      </Live>
    </div>
  );
}

function NodeDetails({ node }: { node: NodeInFull }) {
  const { operates, seesAll, administers } = useRights();
  const { name } = node;
  const canStart = operates && node.health !== "offline";
  return (
    <>
      <section class="panel subject" aria-label="Node">
        <header>
          <h1>{name}</h1>
          <Badge of={node.health} />
          <span class="spacer" />
          {canStart && (
            <>
              <a class="button primary" href={href("profile", { nodes: name })}>
                Profile
              </a>
              <a class="button" href={href("diagnose", { nodes: name })}>
                Diagnose
              </a>
            </>
          )}
          {seesAll && (
            <a class="button" href={historyPage(name)}>
              History
            </a>
          )}
          {administers && <Administration node={node} />}
        </header>
        {node.reasons?.map((reason) => (
          <p key={reason}>{sentence(reason)}</p>
        ))}
        <Facts
          facts={{
            "Last heard": node.seen_us && formatMoment(node.seen_us),
            Agent: node.version,
            Labels: labelsText(node.labels) || null,
          }}
        />
      </section>
      <Listing<Process>
        title="AI processes"
        columns={PROCESS_COLUMNS}
        rows={node.processes}
        lack="No process here uses a GPU or PyTorch"
        actions={
          canStart && (({ pid }) => <StartLinks subject={`PID ${pid}`} nodes={name} pids={pid} />)
        }
      />
      <Listing<Pod>
        title="Pods"
        columns={POD_COLUMNS}
        rows={node.pods}
        lack="The agent reports no pods"
        actions={
          canStart &&
          ((pod) => <StartLinks subject={pod.name} pods={`${pod.namespace}/${pod.name}`} />)
        }
      />
      <Listing
        title="GPUs"
        columns={GPU_COLUMNS}
        rows={node.gpus}
        lack="The agent reports no GPUs"
      />
    </>
  );
}

interface ListingProps<Row> {
  title: string;
  columns: Column<Row>[];
  rows: Row[] | null;
  lack: string;
  actions?: Column<Row>["render"] | false;
}

function Listing<Row>({ title, columns, rows, lack, actions }: ListingProps<Row>) {
  if (!rows?.length)
    return (
      <Panel title={title} note={lack}>
        {null}
      </Panel>
    );
  const shown = [...knownColumns(columns, rows), ...(actions ? [actionsColumn(140, actions)] : [])];
  return (
    <Panel title={title}>
      <Table label={title} columns={shown} rows={rows} maxRows={MOST_ROWS} subject="" />
    </Panel>
  );
}

function Administration({ node: { name, admin_labels } }: { node: NodeInFull }) {
  const [confirmation, ask] = useConfirmation();
  const [isEditing, setEditing] = useState(false);
  async function save(entries: Entries) {
    await change("PUT", path`nodes/${name}/labels`, labelsIn(entries.text("labels") ?? ""));
    setEditing(false);
  }
  const remove = () =>
    ask({
      verb: "Remove",
      subject: `node ${name}`,
      consequence: "Its agent's token is revoked, and the name may join again. Its records stay.",
      action: () => change("DELETE", path`nodes/${name}`).then(() => goTo(consolePage("nodes"))),
    });
  return (
    <>
      <button class="button" onClick={() => setEditing(true)}>
        Edit labels
      </button>
      <button class="button" onClick={remove}>
        Remove
      </button>
      {confirmation}
      {isEditing && (
        <Dialog title={`Edit node ${name}`} onClose={() => setEditing(false)}>
          <Form verb="Save" onSubmit={save} onCancel={() => setEditing(false)}>
            <Field
              name="labels"
              label="Labels"
              initial={labelsText(admin_labels)}
              hint="key=value, comma-separated. They add to the agent's own. Plans choose nodes by them."
            />
          </Form>
        </Dialog>
      )}
    </>
  );
}
