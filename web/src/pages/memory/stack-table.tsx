// A table of who holds memory, with the chosen row's stack below it.
import { Meter } from "../../components/bars";
import { bytesColumn, type Column, knownColumns, shareColumn } from "../../components/columns";
import { Await } from "../../components/states";
import { Table } from "../../components/table";
import { formatShare } from "../../format";
import { numberParam, setParams, useRoute } from "../../router";
import type { Answer } from "../../use-answer";
import "./stack-table.css";

interface Holding {
  at_peak_bytes: number | null;
  share: number | null;
  at_end_bytes: number;
  stack: string | null;
}

export const holdingColumns = (shareGrow: number): Column<Holding>[] => [
  bytesColumn("at_peak_bytes", "At the peak", { width: 100 }),
  shareColumn("share", "Share", {
    width: 120,
    grow: shareGrow,
    render: ({ share }) => (
      <Meter text={formatShare(share)} tone="memory" amount={share} whole={1} />
    ),
  }),
  bytesColumn("at_end_bytes", "At the end"),
];

interface StackTableProps<Row> {
  answer: Answer<Row[]>;
  what?: string;
  label: string;
  stackLabel: string;
  columns: Column<Row>[];
  /** The parameter of the URL that holds the chosen row's index. */
  param: string;
  /** The row that is chosen without it. */
  initial?: number;
}

export function StackTable<Row extends Holding>(props: StackTableProps<Row>) {
  const { answer, what, label, stackLabel, columns, param, initial = -1 } = props;
  const { params } = useRoute();
  const selected = answer.data?.[numberParam(params[param]) ?? initial];
  return (
    <>
      <Await answer={answer} what={what}>
        {(rows) => (
          <Table
            label={label}
            columns={knownColumns(columns, rows)}
            rows={rows}
            maxRows={10}
            selected={selected}
            onSelect={(row) => setParams({ [param]: rows.indexOf(row) })}
          />
        )}
      </Await>
      {selected?.stack && (
        <footer class="panel-footer">
          <pre class="holder-stack" aria-label={stackLabel} tabIndex={0}>
            {selected.stack}
          </pre>
        </footer>
      )}
    </>
  );
}
