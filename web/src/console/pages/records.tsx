import type { Column } from "../../components/columns";
import { Select } from "../../components/controls";
import { Panel } from "../../components/panel";
import { Empty } from "../../components/states";
import { Table } from "../../components/table";
import { href, setParams, useRoute } from "../../router";
import { useAction } from "../calls";
import { recordPage } from "../links";
import { Badge, stateName } from "../parts/badge";
import {
  actionsColumn,
  badgeColumn,
  linkColumn,
  momentColumn,
  wordsColumn,
} from "../parts/columns";
import { useConfirmation } from "../parts/dialog";
import { usePage } from "../parts/pager";
import { Live, Problem } from "../parts/problem";
import { RecordActions } from "../parts/record-actions";
import { UploadButton } from "../parts/upload";
import { KINDS, pollingOf, settingsOf, targetOf } from "../records";
import type { ConsoleRecord } from "../rows";
import { useRights } from "../session";

const STATUSES = ["collecting", "analyzing", "completed", "collection_failed", "cancelled"];

const outcomeOf = ({ kind, title, reason }: ConsoleRecord) =>
  [kind !== "upload" && title, reason].filter(Boolean).join(" · ");

const COLUMNS: Column<ConsoleRecord>[] = [
  linkColumn(
    "ID",
    ({ id }) => id,
    ({ id }) => recordPage(id),
    { width: 172, grow: 0 },
  ),
  momentColumn("Time", ({ created_us }) => created_us),
  wordsColumn("Author", ({ author }) => author, { width: 70, grow: 0.3 }),
  wordsColumn("Kind", ({ kind }) => KINDS[kind], { width: 76, grow: 0 }),
  wordsColumn("Target", targetOf, { width: 100 }),
  wordsColumn("Parameters", settingsOf, { width: 90 }),
  badgeColumn("Status", ({ status }) => status, 130),
  wordsColumn("Outcome", outcomeOf, {
    grow: 4,
    render: (record) => (
      <>
        {record.verdict && <Badge of={record.verdict} />} {outcomeOf(record)}
      </>
    ),
  }),
];

export function RecordsPage() {
  const { kind = "", status = "", before } = useRoute().params;
  const { answer, pager, subject } = usePage("records", { kind, status }, pollingOf);
  const { operates } = useRights();
  const { start, error } = useAction();
  const [confirmation, ask] = useConfirmation();
  const actions = actionsColumn<ConsoleRecord>(operates ? 228 : 140, (record) => (
    <RecordActions key={record.id} record={record} start={start} ask={ask} />
  ));
  return (
    <div class="page">
      <Panel
        title="Records"
        class="fills"
        tools={
          <>
            <Select
              label="Kind"
              value={kind}
              options={[["", "Any kind"], ...Object.entries(KINDS)]}
              onChange={(kind) => setParams({ kind, before: null })}
            />
            <Select
              label="Status"
              value={status}
              options={["", ...STATUSES].map((state) => [state, stateName(state) || "Any status"])}
              onChange={(status) => setParams({ status, before: null })}
            />
            {operates && <UploadButton />}
          </>
        }
      >
        <Problem error={error} />
        <Live answer={answer}>
          {(records) =>
            records.length ? (
              <Table
                label="Records"
                columns={[...COLUMNS, actions]}
                rows={records}
                subject={subject}
              />
            ) : kind || status || before ? (
              <Empty title="No record matches" />
            ) : (
              <NoRecords />
            )
          }
        </Live>
        {pager}
      </Panel>
      {confirmation}
    </div>
  );
}

function NoRecords() {
  return (
    <Empty title="There are no records yet">
      {useRights().operates ? (
        <>
          Start <a href={href("profile")}>a profile</a> or{" "}
          <a href={href("diagnose")}>a diagnosis</a>, or upload a trace that you have.
        </>
      ) : (
        "Profiles and diagnoses appear here once an operator starts them."
      )}
    </Empty>
  );
}
