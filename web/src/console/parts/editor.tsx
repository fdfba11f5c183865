// The form of a configuration or a plan: a new one, or the one that the URL names.
import type { ComponentChildren } from "preact";
import { Panel } from "../../components/panel";
import { Await } from "../../components/states";
import { useRoute } from "../../router";
import { change, get, path, usePolled } from "../calls";
import { consolePage, goTo } from "../links";
import { type Entries, Field, Form, Group } from "./form";

/** A change that others make must not rewrite a form that is being filled in. */
const AN_HOUR_MS = 3600_000;

interface EditorProps<Saved> {
  route: "configs" | "plans";
  noun: string;
  verb: string;
  read: (entries: Entries) => object;
  children: (saved: Partial<Saved>) => ComponentChildren;
}

export function Editor<Saved>({ route, noun, verb, read, children }: EditorProps<Saved>) {
  const { name } = useRoute().params;
  const own = path`${route}/${name ?? ""}`;
  const load = (signal: AbortSignal) =>
    name ? get<Partial<Saved>>(own, {}, signal) : Promise.resolve({});
  const leave = () => goTo(consolePage("continuous"));
  async function save(entries: Entries) {
    const body = { name: entries.text("name"), ...read(entries) };
    await (name ? change("PUT", own, body) : change("POST", route, body));
    leave();
  }
  return (
    <div class="page for-form">
      <Await answer={usePolled(own, load, () => AN_HOUR_MS)}>
        {(saved) => (
          <Panel title={`${name ? "Edit" : "New"} ${noun}`}>
            <Form verb={verb} onSubmit={save} onCancel={leave}>
              <Group title={noun.charAt(0).toUpperCase() + noun.slice(1)}>
                <Field name="name" label="Name" initial={name} readOnly={!!name} required />
              </Group>
              {children(saved)}
            </Form>
          </Panel>
        )}
      </Await>
    </div>
  );
}
