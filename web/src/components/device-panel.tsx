import { useAnswer } from "../use-answer";
import { type Column, knownColumns } from "./columns";
import { CounterCharts } from "./counter-chart";
import { type Counter, useCounters } from "./counters";
import { Missing, type SourceName } from "./missing";
import { Panel } from "./panel";
import { Await } from "./states";
import { Table } from "./table";
import { useUrlSort } from "./url-sort";

interface DevicePanelProps<Row> {
  title: string;
  /** Its report has the same name. */
  source: SourceName;
  label: string;
  columns: Column<Row>[];
  maxRows: number;
  sortKey: string;
  charted: (counters: Counter[]) => Counter[];
}

/** A source that measures hardware: a row for each device, then its counters over time. */
export function DevicePanel<Row>(props: DevicePanelProps<Row>) {
  const { title, source, label, columns, maxRows, sortKey, charted } = props;
  const sorting = useUrlSort(sortKey);
  const counters = useCounters(source);
  return (
    <Panel title={title}>
      <Await answer={useAnswer<Row[]>("stats", { report: source })}>
        {(rows) =>
          rows.length ? (
            <>
              <Table
                label={label}
                columns={knownColumns(columns, rows)}
                rows={rows}
                maxRows={maxRows}
                {...sorting}
              />
              <Await answer={counters}>{(all) => <CounterCharts counters={charted(all)} />}</Await>
            </>
          ) : (
            <Missing source={source} />
          )
        }
      </Await>
    </Panel>
  );
}
