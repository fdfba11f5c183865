import type { ComponentChildren } from "preact";
import type { Column } from "../../components/columns";
import { formatMoment } from "../../pages/history/clock";
import { Badge } from "./badge";

/** Text that a function of the row gives. Being empty is not being unknown. */
export function wordsColumn<Row>(
  title: string,
  value: (row: Row) => string | null | undefined,
  extra?: Partial<Column<Row>>,
): Column<Row> {
  return {
    key: title.toLowerCase(),
    title,
    value: (row) => value(row) ?? "",
    width: 120,
    grow: 1,
    ...extra,
  };
}

export function linkColumn<Row>(
  title: string,
  text: (row: Row) => string,
  link: (row: Row) => string,
  extra?: Partial<Column<Row>>,
) {
  const render = (row: Row) => (
    <a class="name" href={link(row)}>
      {text(row)}
    </a>
  );
  return wordsColumn(title, text, { render, ...extra });
}

export function badgeColumn<Row>(title: string, state: (row: Row) => string, width = 110) {
  return wordsColumn(title, state, { render: (row) => <Badge of={state(row)} />, width, grow: 0 });
}

export function momentColumn<Row>(title: string, us: (row: Row) => number | null): Column<Row> {
  return {
    key: title.toLowerCase(),
    title,
    value: us,
    render: (row) => formatMoment(us(row)!),
    width: 136,
  };
}

export function actionsColumn<Row>(
  width: number,
  render: (row: Row) => ComponentChildren,
): Column<Row> {
  return { key: "actions", title: "Actions", value: () => 0, render, width };
}
