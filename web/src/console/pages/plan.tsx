import { useState } from "preact/hooks";
import { Await } from "../../components/states";
import { useWholeList } from "../calls";
import { labelsIn, labelsText, useNodes } from "../fleet";
import { Checklist } from "../parts/checklist";
import { Editor } from "../parts/editor";
import { Checks, ChoiceField, type Entries, Field, Group } from "../parts/form";
import { nodeItems } from "../parts/target";
import type { Config, Plan } from "../rows";

const planIn = (entries: Entries) => ({
  config: entries.text("config"),
  nodes: entries.all("nodes"),
  labels: labelsIn(entries.text("labels") ?? ""),
  all_nodes: entries.all("all_nodes").length > 0,
});

export function PlanPage() {
  const nodes = useNodes();
  const configs = useWholeList<Config>("configs", "name");
  const [chosen, setChosen] = useState<string>();
  return (
    <Editor<Plan> route="plans" noun="plan" verb="Apply" read={planIn}>
      {(saved) => (
        <>
          <Group title="Applies">
            <Await answer={configs}>
              {(configs) => (
                <ChoiceField
                  name="config"
                  label="Configuration"
                  options={configs.map(({ name }) => name)}
                  value={chosen ?? saved.config ?? configs[0]?.name ?? ""}
                  onChange={setChosen}
                />
              )}
            </Await>
          </Group>
          <Group title="To these nodes">
            <Await answer={nodes}>
              {(nodes) => (
                <Checklist
                  name="nodes"
                  items={nodeItems(nodes)}
                  initial={saved.nodes ?? []}
                  lack="No node has joined yet."
                />
              )}
            </Await>
          </Group>
          <Group title="And to any with">
            <Field
              name="labels"
              label="Labels"
              initial={labelsText(saved.labels ?? null)}
              hint="key=value, comma-separated. A node must have them all."
            />
          </Group>
          <Group title="Or to">
            <Checks
              name="all_nodes"
              options={{ "all nodes": "that no other plan covers" }}
              initial={saved.all_nodes ? ["all nodes"] : []}
            />
          </Group>
        </>
      )}
    </Editor>
  );
}
