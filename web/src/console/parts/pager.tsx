import type { Params } from "../../api";
import { href, useRoute } from "../../router";
import { useRouteOf } from "../calls";

const PAGE_ROWS = 50;

/** The page of a list that the URL names, and the links to its neighbours. */
export function usePage<Row extends { id: string }>(
  route: string,
  filters: Params = {},
  everyMs?: (rows: Row[]) => number,
) {
  const { page, params } = useRoute();
  // The last id of each newer page, so that Newer can lead back.
  const trail = params.before?.split(",") ?? [];
  const asked = { ...filters, limit: PAGE_ROWS + 1, before: trail.at(-1) };
  const answer = useRouteOf<Row[]>(route, asked, everyMs);
  const rows = answer.data?.slice(0, PAGE_ROWS);
  const link = (ids: string[]) => href(page, { ...params, before: ids.join() });
  const hasOlder = rows && answer.data!.length > PAGE_ROWS;
  const pager = (trail.length > 0 || hasOlder) && (
    <footer class="panel-footer actions">
      <span class="note">Page {trail.length + 1}</span>
      {trail.length > 0 && <a href={link(trail.slice(0, -1))}>← Newer</a>}
      {hasOlder && <a href={link([...trail, rows.at(-1)!.id])}>Older →</a>}
    </footer>
  );
  return { answer: { ...answer, data: rows }, pager, subject: JSON.stringify(asked) };
}
