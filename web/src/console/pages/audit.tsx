import { type Column, figureColumn } from "../../components/columns";
import { Panel } from "../../components/panel";
import { Empty } from "../../components/states";
import { Table } from "../../components/table";
import { momentColumn, wordsColumn } from "../parts/columns";
import { usePage } from "../parts/pager";
import { Live } from "../parts/problem";
import type { AuditEntry } from "../rows";

const COLUMNS: Column<AuditEntry>[] = [
  momentColumn("Time", ({ time_us }) => time_us),
  wordsColumn("Author", ({ author }) => author),
  wordsColumn("Action", ({ action }) => action, { grow: 2 }),
  wordsColumn("Subject", ({ subject }) => subject, { grow: 2 }),
  wordsColumn("Address", ({ address }) => address),
  figureColumn("status", "Status", String, {
    hint: "The HTTP status of the answer",
    render: ({ status }) => <span class={status! >= 400 ? "refused" : undefined}>{status}</span>,
  }),
];

export function AuditPage() {
  const { answer, pager, subject } = usePage<AuditEntry>("audit");
  return (
    <div class="page">
      <Panel title="Audit log" class="fills" note="Who did what, and what was refused">
        <Live answer={answer}>
          {(rows) =>
            rows.length ? (
              <Table label="Audit log" columns={COLUMNS} rows={rows} subject={subject} />
            ) : (
              <Empty title="Nothing has been logged" />
            )
          }
        </Live>
        {pager}
      </Panel>
    </div>
  );
}
