import type { Column } from "../../components/columns";
import { Facts, Panel } from "../../components/panel";
import { Table } from "../../components/table";
import { plural } from "../../format";
import { formatMoment } from "../../pages/history/clock";
import { href } from "../../router";
import { historyPage } from "../links";
import type { ConsoleRecord, EndedPod } from "../rows";
import { useRights } from "../session";
import { momentColumn, wordsColumn } from "./columns";

const ENDED_COLUMNS: Column<EndedPod>[] = [
  momentColumn("Time", ({ time_us }) => time_us),
  wordsColumn("Pod", ({ pod }) => pod),
  wordsColumn("Node", ({ node }) => node),
  wordsColumn("Exit reason", ({ reason }) => reason, { grow: 3 }),
];

const deliveryOf = ({ status, attempts, reason }: NonNullable<ConsoleRecord["webhook"]>) =>
  `${status} after ${plural(attempts, "attempt")}${reason ? `: ${reason}` : ""}`;

/** What the nodes saw of a stall, and how the job's pods ended. */
export function StallPanels({ record: { stall, ended, webhook } }: { record: ConsoleRecord }) {
  const { seesAll } = useRights();
  if (!stall) return null;
  return (
    <>
      <Panel title="Stall" note="Continuous profiling began this diagnosis">
        <div class="entries">
          <Facts
            facts={{
              "Silent since": formatMoment(stall.time_us),
              Webhook: webhook && deliveryOf(webhook),
            }}
          />
          {stall.reports.map(({ node, incident, title, location }) => (
            <p key={`${node} ${incident}`}>
              <b>{node}</b> {title} {location && <code>{location}</code>}{" "}
              {seesAll && <a href={historyPage(node) + href("history", { incident })}>History</a>}
            </p>
          ))}
        </div>
      </Panel>
      {!!ended?.length && (
        <Panel title="Pods that ended">
          <Table
            label="Pods that ended"
            columns={ENDED_COLUMNS}
            rows={ended}
            sort="time"
            maxRows={12}
            subject=""
          />
        </Panel>
      )}
    </>
  );
}
