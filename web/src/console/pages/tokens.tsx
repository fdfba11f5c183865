import { useState } from "preact/hooks";
import type { Column } from "../../components/columns";
import { SearchBox } from "../../components/controls";
import { Panel } from "../../components/panel";
import { Table } from "../../components/table";
import { DAY, formatMoment } from "../../pages/history/clock";
import { setParams, useRoute } from "../../router";
import { matcher } from "../../search";
import { change, path, useAction, useWholeList } from "../calls";
import { actionsColumn, badgeColumn, momentColumn, wordsColumn } from "../parts/columns";
import { Dialog, useConfirmation } from "../parts/dialog";
import { ChoiceField, type Entries, Field, Form } from "../parts/form";
import { Live, Problem } from "../parts/problem";
import type { Token } from "../rows";

const ROLES: Record<string, string> = {
  viewer: "Reads nodes, records and history",
  operator: "Also profiles, diagnoses and applies plans",
  admin: "Also manages tokens and nodes, and reads the audit log",
  join: "Only lets the agents of new nodes join",
};

function stateOf({ revoked_us, expires_us }: Token): string {
  if (revoked_us) return "revoked";
  return expires_us && expires_us < Date.now() * 1000 ? "expired" : "active";
}

function scopeOf({ role, node, namespaces }: Token): string {
  if (node) return `node ${node}`;
  return role === "join" ? "New nodes" : namespaces?.join(", ") || "All namespaces";
}

const peopleFirst = (a: Token, b: Token) => Number(!!a.node) - Number(!!b.node);

const COLUMNS: Column<Token>[] = [
  wordsColumn("Name", ({ name }) => name),
  wordsColumn("Role", ({ role }) => role),
  wordsColumn("Scope", scopeOf),
  badgeColumn("State", stateOf),
  momentColumn("Created", ({ created_us }) => created_us),
  {
    ...momentColumn("Expires", ({ expires_us }) => expires_us ?? Infinity),
    render: ({ expires_us }) => (expires_us ? formatMoment(expires_us) : "Never"),
  },
];

export function TokensPage() {
  const { role, search = "" } = useRoute().params;
  const [created, setCreated] = useState<Token>();
  const [confirmation, ask] = useConfirmation();
  const matches = matcher(search);
  const revoke = ({ id, name }: Token) =>
    ask({
      verb: "Revoke",
      subject: `token ${name}`,
      consequence: "Whoever uses it loses access at once. This cannot be undone.",
      action: () => change("DELETE", path`tokens/${id}`),
    });
  const actions = actionsColumn<Token>(
    80,
    (token) =>
      stateOf(token) === "active" && (
        <button class="link" onClick={() => revoke(token)}>
          Revoke
        </button>
      ),
  );
  return (
    <div class="page">
      <Panel
        title="Tokens"
        class="fills"
        note="The server keeps only their hashes"
        tools={
          <>
            <SearchBox
              label="Search tokens"
              value={search}
              onChange={(search) => setParams({ search })}
            />
            <button class="button" onClick={() => setParams({ role: "join" })}>
              Join a node
            </button>
            <button class="button primary" onClick={() => setParams({ role: "viewer" })}>
              New token
            </button>
          </>
        }
      >
        <Live answer={useWholeList<Token>("tokens", "id")}>
          {(tokens) => (
            <Table
              label="Tokens"
              columns={[...COLUMNS, actions]}
              rows={tokens
                .toSorted(peopleFirst)
                .filter((token) => matches(`${token.name} ${token.role} ${scopeOf(token)}`))}
              subject={search}
            />
          )}
        </Live>
      </Panel>
      {role && <NewToken role={role} onCreated={setCreated} />}
      {created && <Secret token={created} onClose={() => setCreated(undefined)} />}
      {confirmation}
    </div>
  );
}

function NewToken({ role, onCreated }: { role: string; onCreated: (token: Token) => void }) {
  const close = () => setParams({ role: null });
  async function create(entries: Entries) {
    const days = entries.number("days");
    const token = await change<Token>("POST", "tokens", {
      name: entries.text("name"),
      role,
      namespaces: entries.list("namespaces"),
      expires_us: days && Math.round(Date.now() * 1000 + days * DAY),
    });
    close();
    onCreated(token);
  }
  return (
    <Dialog title="New token" onClose={close}>
      <Form verb="Create" onSubmit={create} onCancel={close}>
        <Field
          name="name"
          label="Name"
          required
          hint="Who or what uses it: the author in records and the audit log"
        />
        <ChoiceField
          name="role"
          label="Role"
          value={role}
          options={Object.keys(ROLES)}
          hint={ROLES[role]}
          onChange={(role) => setParams({ role })}
        />
        {role !== "join" && (
          <Field
            name="namespaces"
            label="Namespaces"
            hint="Comma-separated; empty for the whole fleet"
          />
        )}
        <Field name="days" label="Expires in (days)" min={1} hint="Empty for never" />
      </Form>
    </Dialog>
  );
}

function Secret({ token, onClose }: { token: Token; onClose: () => void }) {
  return (
    <Dialog title={`Token ${token.name}`} onClose={onClose}>
      <p>Copy it now: it is shown only once.</p>
      <Copyable label="token" text={token.token!} />
      {token.role === "join" && (
        <>
          <p>On each node, save it in a file that only root can read, and run as root:</p>
          <Copyable
            label="command"
            text={`gputap agent --server ${location.origin} --token-file /etc/gputap/token`}
          />
        </>
      )}
      <footer>
        <button class="button primary" onClick={onClose}>
          Done
        </button>
      </footer>
    </Dialog>
  );
}

function Copyable({ label, text }: { label: string; text: string }) {
  const { start, error } = useAction();
  const [isCopied, setCopied] = useState(false);
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <>
      <div class="copyable">
        <code>{text}</code>
        <button class="button" aria-label={`Copy the ${label}`} onClick={() => start(copy)}>
          {isCopied ? "Copied" : "Copy"}
        </button>
      </div>
      <Problem error={error}>Select the text and copy it by hand.</Problem>
    </>
  );
}
