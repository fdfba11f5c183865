import { useState } from "preact/hooks";
import { plural } from "../../format";
import { listIn } from "../fleet";
import type { Workload } from "../rows";
import { Field } from "./form";

const MOST_NAMED = 3;
const MOST_SUGGESTED = 50;

const distinct = (items: string[]) => [...new Set(items)];

/** The pods of a job differ in their numbers. */
const prefixOf = ({ kind, name }: Workload) => (kind === "pod" ? name.replace(/-\d+$/, "-") : name);

function reachOf(found: Workload[]): string {
  if (!found.length) return "No node has reported such a job";
  const names = distinct(found.map(({ name }) => name));
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  const { size } = new Set(found.map(({ node }) => node));
  return `On ${plural(size, "node")}: ${names.slice(0, MOST_NAMED).join(", ")}${more}`;
}

/** Says what a prefix matches while it is typed, since a short one reaches other people's jobs. */
export function JobFields({ initial, workloads }: { initial: string; workloads: Workload[] }) {
  const [prefix, setPrefix] = useState(initial);
  const [namespaces, setNamespaces] = useState<string[]>([]);
  const found = workloads.filter(
    ({ name, namespace }) =>
      name.startsWith(prefix) && (!namespaces.length || namespaces.includes(namespace ?? "")),
  );
  const busy = distinct(found.filter(({ has_processes }) => has_processes).map(prefixOf));
  return (
    <div class="fields">
      <Field
        name="job"
        label="Job prefix"
        required
        initial={initial}
        suggestions={busy.slice(0, MOST_SUGGESTED)}
        hint={prefix ? reachOf(found) : "How its pods' names, Slurm job or torchrun run id begin"}
        onInput={(event) => setPrefix(event.currentTarget.value.trim())}
      />
      {workloads.some(({ namespace }) => namespace) && (
        <Field
          name="namespaces"
          label="Namespaces"
          hint="Comma-separated; empty for any"
          onInput={(event) => setNamespaces(listIn(event.currentTarget.value))}
        />
      )}
    </div>
  );
}
