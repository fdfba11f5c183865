import { useEffect } from "preact/hooks";
import { bytesColumn, type Column } from "../../components/columns";
import { Facts, Panel } from "../../components/panel";
import { Table } from "../../components/table";
import { formatBytes, formatTime, sentence } from "../../format";
import { Some } from "../../pages/diagnosis/some";
import { formatMoment } from "../../pages/history/clock";
import { useRoute } from "../../router";
import { useAction } from "../calls";
import { worstFirst } from "../fleet";
import { consolePage, fileLink, goTo, nodePage, reportPage } from "../links";
import { Badge, Tally } from "../parts/badge";
import { badgeColumn, linkColumn } from "../parts/columns";
import { useConfirmation } from "../parts/dialog";
import { Live, Problem } from "../parts/problem";
import { RecordActions } from "../parts/record-actions";
import { StallPanels } from "../parts/stall";
import {
  failedNodes,
  hasReport,
  KINDS,
  partialNodes,
  settingsOf,
  targetOf,
  useRecord,
} from "../records";
import type { ConsoleRecord, RecordNode } from "../rows";

const IN_ORDER = worstFirst<RecordNode>(
  ["failed", "pending", "running", "cancelled", "completed"],
  ({ status, name }) => [status, name],
);

const NODE_COLUMNS: Column<RecordNode>[] = [
  linkColumn(
    "Node",
    ({ name }) => name,
    ({ name }) => nodePage(name),
  ),
  badgeColumn("Status", ({ status }) => status, 140),
  bytesColumn("bytes", "Size"),
];

export function RecordPage() {
  const { id = "", then } = useRoute().params;
  const answer = useRecord(id);
  const leadsOn = then === "report" && answer.data && hasReport(answer.data);
  useEffect(() => {
    if (leadsOn) location.replace(reportPage(id));
  }, [leadsOn]);
  return (
    <div class="page for-form">
      <Live answer={answer}>{(record) => <RecordDetails record={record} />}</Live>
    </div>
  );
}

function RecordDetails({ record }: { record: ConsoleRecord }) {
  const { id, nodes, files, created_us, finished_us } = record;
  const { start, error } = useAction();
  const [confirmation, ask] = useConfirmation();
  return (
    <>
      <section class="panel subject" aria-label="Record">
        <header>
          <h1>
            {KINDS[record.kind]} {id}
          </h1>
          <span role="status">
            <Badge of={record.status} />
          </span>
          <span class="spacer" />
          <RecordActions
            record={record}
            start={start}
            ask={ask}
            onDeleted={() => goTo(consolePage("records"))}
            areButtons
          />
        </header>
        <Problem error={error} />
        {record.verdict && (
          <p>
            <Badge of={record.verdict} /> {record.title}
          </p>
        )}
        {record.reason && <p>{sentence(record.reason)}</p>}
        <Facts facts={{ Target: targetOf(record), Parameters: settingsOf(record) || null }} />
        <Facts
          facts={{
            Author: record.author,
            Started: formatMoment(created_us),
            Took: finished_us && formatTime(finished_us - created_us),
          }}
        />
      </section>
      <StallPanels record={record} />
      <Reasons title="Nodes that failed" nodes={failedNodes(record)} />
      <Reasons title="Nodes whose data is partial" nodes={partialNodes(record)} />
      {nodes.length > 0 && (
        <Panel title="Nodes" note={<Tally states={nodes.map(({ status }) => status)} />}>
          <Table
            label="Nodes"
            columns={NODE_COLUMNS}
            rows={nodes.toSorted(IN_ORDER)}
            maxRows={12}
            subject=""
          />
        </Panel>
      )}
      {files.length > 0 && (
        <Panel title="Files" note="For gputap view, report and export">
          <ul class="entries">
            <Some items={files} noun="file">
              {({ name, bytes }) => (
                <li>
                  <a href={fileLink(id, name)} download>
                    {name}
                  </a>{" "}
                  <span class="note">{formatBytes(bytes)}</span>
                </li>
              )}
            </Some>
          </ul>
        </Panel>
      )}
      {confirmation}
    </>
  );
}

function Reasons({ title, nodes }: { title: string; nodes: RecordNode[] }) {
  if (!nodes.length) return null;
  return (
    <Panel title={title}>
      <ul class="entries">
        <Some items={nodes} noun="node">
          {({ name, reason }) => (
            <li>
              <b>{name}</b> {sentence(reason ?? "It gave no reason")}
            </li>
          )}
        </Some>
      </ul>
    </Panel>
  );
}
