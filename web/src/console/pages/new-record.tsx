import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Segmented } from "../../components/controls";
import { Panel } from "../../components/panel";
import { change } from "../calls";
import { useNodes } from "../fleet";
import { goTo, progressPage } from "../links";
import { Checks, type Entries, EntryFields, entryIn, Field, Form, Group } from "../parts/form";
import { Live } from "../parts/problem";
import { TargetGroups, targetIn } from "../parts/target";
import type { ConsoleRecord, Parameters } from "../rows";

const SOURCES = {
  gpu: "kernels and copies",
  torch: "operators",
  pystack: "Python calls",
  shapes: "operators' inputs",
  flops: "operators' arithmetic",
  memory: "allocations",
  snapshot: "the allocator's blocks",
  nvtx: "marked ranges",
  comm: "collectives",
  dcgm: "GPU counters",
  rdma: "port counters",
  net: "TCP",
  cpu: "threads' scheduling",
  osrt: "blocking calls",
  cpu_samples: "native stacks",
  python_samples: "Python stacks",
  heap: "malloc by stack",
  host_memory: "resident memory",
};
const USUAL_SOURCES = ["gpu", "torch", "pystack"];

interface NewRecordProps {
  kind: "profile" | "diagnosis";
  note: string;
  read: (entries: Entries) => Parameters;
  children: ComponentChildren;
}

function NewRecord({ kind, note, read, children }: NewRecordProps) {
  async function start(entries: Entries) {
    const body = { kind, target: targetIn(entries), ...read(entries) };
    goTo(progressPage((await change<ConsoleRecord>("POST", "records", body)).id));
  }
  return (
    <div class="page for-form">
      <Live answer={useNodes()}>
        {(nodes) => (
          <Panel title={`New ${kind}`} note={note}>
            <Form verb="Start" onSubmit={start}>
              <TargetGroups nodes={nodes} />
              {children}
            </Form>
          </Panel>
        )}
      </Live>
    </div>
  );
}

function profileIn(entries: Entries): Parameters {
  const sources = entries.all("sources");
  if (!sources.length) throw new Error("Nothing would be recorded; choose at least one source");
  return {
    sources,
    duration_s: entries.number("duration_s"),
    steps: entries.number("steps"),
    skip: entries.number("skip"),
    ...entryIn(entries),
  };
}

export function NewProfilePage() {
  const [end, setEnd] = useState<"duration" | "steps">("duration");
  return (
    <NewRecord
      kind="profile"
      note="All nodes record the same window. The job is not restarted."
      read={profileIn}
    >
      <Group title="Sources">
        <Checks name="sources" options={SOURCES} initial={USUAL_SOURCES} />
      </Group>
      <Group title="Length">
        <Segmented
          label="Kind of length"
          value={end}
          options={[
            ["duration", "By time"],
            ["steps", "By steps"],
          ]}
          onChange={setEnd}
        />
        <div class="fields" key={end}>
          {end === "duration" ? (
            <Field
              name="duration_s"
              label="Duration (s)"
              initial={2}
              min={1}
              max={30}
              step="any"
              required
              hint="1 to 30"
            />
          ) : (
            <>
              <Field
                name="steps"
                label="Steps"
                initial={10}
                min={1}
                required
                hint="Whole steps to record"
              />
              <Field name="skip" label="Skip" initial={0} min={0} hint="Steps to let pass first" />
              <EntryFields />
            </>
          )}
        </div>
      </Group>
    </NewRecord>
  );
}

export function NewDiagnosisPage() {
  return (
    <NewRecord
      kind="diagnosis"
      note="One verdict across nodes: a hang, a slow rank or a failing GPU, and who is to blame."
      read={(entries) => ({ duration_s: entries.number("duration_s"), ...entryIn(entries) })}
    >
      <Group title="Length">
        <Field
          name="duration_s"
          label="Duration (s)"
          initial={3}
          min={0}
          max={60}
          step="any"
          required
          hint="0 to 60. No progress for this long is a hang, so exceed the job's longest normal pause."
        />
      </Group>
      <Group title="Steps">
        <EntryFields />
      </Group>
    </NewRecord>
  );
}
