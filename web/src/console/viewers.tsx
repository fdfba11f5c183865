// The viewer of `gputap view`, under a line that says what it shows and leads back.
import type { ComponentChildren } from "preact";
import { Await, Empty, Loading } from "../components/states";
import { plural, sentence } from "../format";
import { formatMoment } from "../pages/history/clock";
import { App } from "../shell/app";
import { consolePage, nodePage, recordPage } from "./links";
import { Account } from "./parts/account";
import { Badge } from "./parts/badge";
import {
  failedNodes,
  hasReport,
  isActive,
  KINDS,
  partialNodes,
  targetOf,
  useRecord,
} from "./records";
import type { ConsoleRecord, RecordNode } from "./rows";

const NAMED_FAILURES = 3;

function Trail({ children }: { children: ComponentChildren }) {
  return (
    <aside class="trail" aria-label="Console">
      {children}
      <span class="spacer" />
      <Account />
    </aside>
  );
}

export function RecordReport({ id }: { id: string }) {
  const answer = useRecord(id);
  const record = answer.data;
  return (
    <>
      <Trail>
        <a href={consolePage("records")}>← Records</a>
        <a href={recordPage(id)}>
          {record ? KINDS[record.kind] : "Record"} {id}
        </a>
        {!!record?.ended?.length && (
          <a href={recordPage(id)}>{plural(record.ended.length, "pod")} ended</a>
        )}
        {record && (
          <span class="muted clipped">
            {targetOf(record)} · {formatMoment(record.created_us)} · {record.author}
          </span>
        )}
      </Trail>
      {record && hasReport(record) && (
        <>
          <MissingNodes record={record} nodes={failedNodes(record)} what="no data" />
          <MissingNodes record={record} nodes={partialNodes(record)} what="partial data" />
        </>
      )}
      <Await answer={answer}>
        {(record) =>
          hasReport(record) ? (
            <App />
          ) : isActive(record) ? (
            <Loading what={sentence(`still ${record.status}`).slice(0, -1)} />
          ) : (
            <Empty title="This record has no report">
              <Badge of={record.status} /> {sentence(record.reason ?? "")}
            </Empty>
          )
        }
      </Await>
    </>
  );
}

interface MissingProps {
  record: ConsoleRecord;
  nodes: RecordNode[];
  what: string;
}

function MissingNodes({ record, nodes, what }: MissingProps) {
  if (!nodes.length) return null;
  return (
    <div class="missing-nodes" role="note">
      <b>
        {nodes.length} of {plural(record.nodes.length, "node")} gave {what}.
      </b>
      {nodes.slice(0, NAMED_FAILURES).map(({ name, status, reason }) => (
        <span key={name}>
          {name}: {sentence(reason ?? status)}
        </span>
      ))}
      {nodes.length > NAMED_FAILURES && <a href={recordPage(record.id)}>Show all</a>}
    </div>
  );
}

export function NodeHistory({ name }: { name: string }) {
  return (
    <>
      <Trail>
        <a href={consolePage("continuous")}>← Continuous profiling</a>
        <a href={nodePage(name)}>Node {name}</a>
      </Trail>
      <App />
    </>
  );
}
