import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { UNKNOWN } from "../format";
import { type Column, sortRows } from "./columns";
import { useSize } from "./use-size";
import "./table.css";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 8;

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  /** Scrolls beyond this many rows. Without it, the table fills a flex column. */
  maxRows?: number;
  /** As for sortRows. Without `onSort`, it is only the first order. */
  sort?: string;
  onSort?: (sort: string) => void;
  /** For rows that are refreshed: the table scrolls to its top only when this or the order changes. */
  subject?: string;
  selected?: Row;
  /** On a click, and on the arrow keys. Enter follows the selected row's link. */
  onSelect?: (row: Row) => void;
}

/** A sortable table that renders only the rows in view. */
export function Table<Row>(props: TableProps<Row>) {
  const { label, columns, maxRows, selected, onSelect } = props;
  const [ownSort, setOwnSort] = useState(props.sort);
  const sort = props.onSort ? props.sort : ownSort;
  const rows = useMemo(() => sortRows(props.rows, columns, sort), [props.rows, sort]);
  const selectedIndex = useMemo(() => (selected ? rows.indexOf(selected) : -1), [rows, selected]);
  const [scroller, { width, height }] = useSize<HTMLDivElement>();
  const [scrollTop, setScrollTop] = useState(0);
  const rowsInView = Math.ceil(height / ROW_HEIGHT);

  useLayoutEffect(() => scroller.current?.scrollTo({ top: 0 }), [props.subject ?? rows, sort]);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || selectedIndex < 0) return;
    const top = selectedIndex * ROW_HEIGHT;
    const lowest = top + 2 * ROW_HEIGHT - element.clientHeight;
    element.scrollTop = Math.min(top, Math.max(lowest, element.scrollTop));
  }, [selectedIndex, height]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter" && event.target === event.currentTarget)
      scroller.current?.querySelector<HTMLElement>("[aria-selected=true] a")?.click();
    const page = rowsInView - 2;
    const moves: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const move = moves[event.key];
    if (!onSelect || move === undefined) return;
    event.preventDefault();
    const row = rows[Math.max(0, Math.min(rows.length - 1, selectedIndex + move))];
    if (row) onSelect(row);
  }

  function sortBy({ key, numeric }: Column<Row>) {
    const [first, second] = numeric ? [`-${key}`, key] : [key, `-${key}`];
    (props.onSort ?? setOwnSort)(sort === first ? second : first);
  }

  const least = columns.reduce((sum, column) => sum + column.width, 0);
  const growth = columns.reduce((sum, column) => sum + (column.grow ?? 0), 0) || 1;
  const spare = Math.max(0, width - least) / growth;
  const first = Math.max(
    0,
    Math.min(Math.floor(scrollTop / ROW_HEIGHT), rows.length - rowsInView) - SPARE_ROWS,
  );
  const shown = rows.slice(first, first + rowsInView + 2 * SPARE_ROWS);

  return (
    <div
      class={maxRows ? "table" : "table fills"}
      ref={scroller}
      style={{
        maxHeight:
          maxRows && rows.length > maxRows ? `${(maxRows + 1.5) * ROW_HEIGHT}px` : undefined,
      }}
      tabIndex={onSelect ? 0 : undefined}
      onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      onKeyDown={onKeyDown}
    >
      <table
        aria-label={label}
        aria-rowcount={rows.length + 1}
        role={onSelect ? "grid" : undefined}
        style={{ minWidth: `${least}px` }}
      >
        <thead>
          <tr>
            {columns.map((column) => (
              <th
                key={column.key}
                class={column.numeric ? "numeric" : undefined}
                style={{ width: `${Math.floor(column.width + spare * (column.grow ?? 0))}px` }}
                aria-sort={
                  sort === column.key
                    ? "ascending"
                    : sort === `-${column.key}`
                      ? "descending"
                      : undefined
                }
              >
                <button title={column.hint} onClick={() => sortBy(column)}>
                  {column.title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr aria-hidden style={{ height: `${first * ROW_HEIGHT}px` }} />
          {shown.map((row, offset) => (
            <tr
              key={first + offset}
              aria-rowindex={first + offset + 2}
              aria-selected={onSelect && row === selected}
              onClick={onSelect && (() => onSelect(row))}
            >
              {columns.map((column) => (
                <TableCell key={column.key} column={column} row={row} />
              ))}
            </tr>
          ))}
          <tr
            aria-hidden
            style={{ height: `${(rows.length - first - shown.length) * ROW_HEIGHT}px` }}
          />
        </tbody>
      </table>
    </div>
  );
}

function TableCell<Row>({ column, row }: { column: Column<Row>; row: Row }) {
  const value = column.value(row);
  const align = column.numeric ? "numeric" : "";
  if (value == null)
    return (
      <td class={`unknown ${align}`} title="Unknown">
        {UNKNOWN}
      </td>
    );
  return (
    <td class={align} title={typeof value === "string" ? value : undefined}>
      {column.render ? column.render(row) : String(value)}
    </td>
  );
}
