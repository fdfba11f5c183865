import { type Column, figureColumn } from "../../components/columns";
import { SearchBox } from "../../components/controls";
import { Facts, Panel } from "../../components/panel";
import { Empty } from "../../components/states";
import { Table } from "../../components/table";
import { formatAmount } from "../../format";
import { formatLength, SECOND } from "../../pages/history/clock";
import { href, setParams, useRoute } from "../../router";
import { matcher } from "../../search";
import { change, path, useWholeList } from "../calls";
import { labelsText, worstFirst } from "../fleet";
import { historyPage, nodePage } from "../links";
import { Tally } from "../parts/badge";
import {
  actionsColumn,
  badgeColumn,
  linkColumn,
  momentColumn,
  wordsColumn,
} from "../parts/columns";
import { type Ask, useConfirmation } from "../parts/dialog";
import { Live } from "../parts/problem";
import type { Config, Effect, Plan } from "../rows";
import { useRights } from "../session";

const POLL_MS = 2000;

const CONFIG_COLUMNS: Column<Config>[] = [
  wordsColumn("Name", ({ name }) => name),
  wordsColumn("Processes", ({ job }) => (job ? `job ${job}` : "All AI processes")),
  wordsColumn("Triggers", ({ triggers }) => triggers?.join(", ") || "None"),
  figureColumn("rate_hz", "CPU samples", (hz) => formatAmount(hz, "Hz"), { width: 110 }),
  figureColumn("gpu_overhead_percent", "GPU overhead", (value) => formatAmount(value, "percent"), {
    width: 110,
  }),
  figureColumn("max_size_bytes", "Disk", (bytes) => `${bytes! / 1e9} GB`),
  figureColumn("max_age_s", "Kept for", (seconds) => formatLength(seconds! * SECOND)),
  figureColumn("memory_limit_bytes", "Memory", (bytes) => `${bytes! / 1e6} MB`),
];

const IN_ORDER = worstFirst<Effect>(
  ["failed", "offline", "pending", "running", "overridden"],
  ({ status, node }) => [status, node],
);

const EFFECT_COLUMNS: Column<Effect>[] = [
  linkColumn(
    "Node",
    ({ node }) => node,
    ({ node }) => nodePage(node),
    { width: 200 },
  ),
  badgeColumn("Status", ({ status }) => status),
  momentColumn("Since", ({ since_us }) => since_us),
  wordsColumn("Reason", ({ reason }) => reason, { grow: 3 }),
  actionsColumn(
    196,
    ({ node, status }) =>
      status !== "offline" && (
        <span class="actions">
          <a href={historyPage(node)}>Heat map and flame graphs</a>
        </span>
      ),
  ),
];

export function ContinuousPage() {
  const plans = useWholeList<Plan>("plans", "name", () => POLL_MS);
  const configs = useWholeList<Config>("configs", "name");
  const { operates } = useRights();
  const [confirmation, ask] = useConfirmation();
  const actions = actionsColumn<Config>(110, ({ name }) => (
    <Changes kind="config" name={name} ask={ask} />
  ));
  const { search = "" } = useRoute().params;
  const hasConfig = !!configs.data?.length;
  return (
    <div class="page">
      <Panel
        title="Plans"
        note="A plan applies a configuration to nodes, which then keep their jobs' history"
        tools={
          <>
            {!!plans.data?.length && (
              <SearchBox
                label="Search nodes"
                value={search}
                onChange={(search) => setParams({ search })}
              />
            )}
            {operates && hasConfig && (
              <a class="button primary" href={href("plan")}>
                New plan
              </a>
            )}
          </>
        }
      >
        <Live answer={plans}>
          {(plans) =>
            plans.length ? (
              plans.map((plan) => (
                <PlanEffect key={plan.name} plan={plan} search={search} ask={ask} />
              ))
            ) : (
              <Empty title="No node is profiled continuously">
                {!operates
                  ? "An operator can apply a plan."
                  : hasConfig
                    ? "Choose New plan to apply a configuration to nodes, by name or by label."
                    : "Create a configuration below, then a plan that applies it."}
              </Empty>
            )
          }
        </Live>
      </Panel>
      <Panel
        title="Configurations"
        note="What to record, when to raise an alarm, and how much to keep"
        tools={
          operates && (
            <a class={hasConfig ? "button" : "button primary"} href={href("config")}>
              New configuration
            </a>
          )
        }
      >
        <Live answer={configs}>
          {(rows) =>
            rows.length > 0 && (
              <Table
                label="Configurations"
                columns={operates ? [...CONFIG_COLUMNS, actions] : CONFIG_COLUMNS}
                rows={rows}
                maxRows={12}
                subject=""
              />
            )
          }
        </Live>
      </Panel>
      {confirmation}
    </div>
  );
}

function PlanEffect({ plan, search, ask }: { plan: Plan; search: string; ask: Ask }) {
  const { name, effect } = plan;
  const matches = matcher(search);
  return (
    <section class="plan" aria-label={`Plan ${name}`}>
      <header class="toolbar">
        <h3>{name}</h3>
        <Tally states={effect.map(({ status }) => status)} />
        <Facts
          facts={{
            Configuration: plan.config,
            Nodes: plan.all_nodes
              ? "all"
              : plan.nodes?.length
                ? `${plan.nodes.length} by name`
                : null,
            Labels: labelsText(plan.labels) || null,
          }}
        />
        <span class="spacer" />
        {useRights().operates && <Changes kind="plan" name={name} ask={ask} />}
      </header>
      {effect.length ? (
        <Table
          label={`Nodes of ${name}`}
          columns={EFFECT_COLUMNS}
          rows={effect.filter(({ node }) => matches(node)).sort(IN_ORDER)}
          maxRows={8}
          subject={search}
        />
      ) : (
        <p class="entries note">
          No node matches it. One that joins later and does will take it up.
        </p>
      )}
    </section>
  );
}

function Changes({ kind, name, ask }: { kind: "plan" | "config"; name: string; ask: Ask }) {
  const remove = () =>
    ask({
      verb: "Delete",
      subject: `${kind === "plan" ? "plan" : "configuration"} ${name}`,
      consequence:
        kind === "plan"
          ? "Its nodes stop profiling, unless another plan covers them."
          : "Plans can no longer apply it.",
      action: () => change("DELETE", path`${kind}s/${name}`),
    });
  return (
    <span class="actions">
      <a href={href(kind, { name })}>Edit</a>
      <button class="link" onClick={remove}>
        Delete
      </button>
    </span>
  );
}
