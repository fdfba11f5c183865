// The part of a form that says what to profile or diagnose. The URL fills it in.
import { useState } from "preact/hooks";
import type { Params } from "../../api";
import { Segmented } from "../../components/controls";
import { plural } from "../../format";
import { href, useRoute } from "../../router";
import { byName, labelsText, listIn, useWorkloads } from "../fleet";
import type { FleetNode, Target, Workload } from "../rows";
import { useRights } from "../session";
import { Checklist, type Item } from "./checklist";
import { type Entries, Field, Group } from "./form";
import { JobFields } from "./job-fields";

type Kind = "nodes" | "pods" | "job";

const KINDS: [Kind, string][] = [
  ["nodes", "Nodes"],
  ["pods", "Pods"],
  ["job", "Job prefix"],
];

export const nodeItems = (nodes: FleetNode[]): Item[] =>
  nodes.toSorted(byName).map(({ name, health, process_count, labels }) => ({
    name,
    detail: [health, plural(process_count ?? 0, "process", "processes"), labelsText(labels)]
      .filter(Boolean)
      .join(" · "),
  }));

const podItems = (workloads: Workload[]): Item[] =>
  workloads
    .filter(({ kind }) => kind === "pod")
    .sort((a, b) => Number(b.has_processes) - Number(a.has_processes) || byName(a, b))
    .map(({ namespace, name, node, has_processes }) => ({
      name: `${namespace}/${name}`,
      detail: `on ${node}${has_processes ? "" : " · no AI process"}`,
    }));

export function TargetGroups({ nodes }: { nodes: FleetNode[] }) {
  const { params } = useRoute();
  const { seesAll } = useRights();
  const { data, error } = useWorkloads();
  const workloads = data ?? [];
  const lackOfPods = data ? "No node reports a pod." : (error?.message ?? "Loading…");
  const given = KINDS.find(([kind]) => params[kind])?.[0];
  const [kind, setKind] = useState<Kind>(given ?? (seesAll ? "nodes" : "pods"));
  return (
    <>
      <Group title="Target">
        <Segmented label="Kind of target" value={kind} options={KINDS} onChange={setKind} />
        {kind === "job" ? (
          <JobFields initial={params.job ?? ""} workloads={workloads} />
        ) : (
          <Checklist
            key={kind}
            name={kind}
            items={kind === "nodes" ? nodeItems(nodes) : podItems(workloads)}
            initial={listIn(params[kind] ?? "")}
            lack={kind === "nodes" ? "No node has joined yet." : lackOfPods}
          />
        )}
      </Group>
      <Group title="Processes">
        <Field
          name="pids"
          label="PIDs"
          initial={params.pids}
          pattern="[0-9, ]*"
          title="Numbers, separated by commas"
          hint="Comma-separated, as the node sees them"
        />
        <Field name="names" label="Process names" hint="Leave both empty for all AI processes" />
      </Group>
    </>
  );
}

export function targetIn(entries: Entries): Target {
  const [nodes, pods] = ["nodes", "pods"].map((name) => entries.all(name));
  const job = entries.text("job");
  if (!nodes?.length && !pods?.length && !job)
    throw new Error("There is no target; choose nodes or pods, or give a job's prefix");
  return {
    ...(job
      ? { job, namespaces: entries.list("namespaces") }
      : nodes?.length
        ? { nodes }
        : { pods }),
    pids: entries.text("pids")?.match(/\d+/g)?.map(Number),
    names: entries.list("names"),
  };
}

/** Links to the forms, filled in with this target. */
export function StartLinks({ subject, ...target }: { subject: string } & Params) {
  return (
    <span class="actions">
      <a href={href("profile", target)} aria-label={`Profile ${subject}`}>
        Profile
      </a>
      <a href={href("diagnose", target)} aria-label={`Diagnose ${subject}`}>
        Diagnose
      </a>
    </span>
  );
}
