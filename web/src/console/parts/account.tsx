import { send } from "../../api";
import { useAction } from "../calls";
import { useSession } from "../session";
import { Problem } from "./problem";

export function Account() {
  const { name, role, namespaces } = useSession();
  const { start, error } = useAction();
  const rights = namespaces?.length ? `${role} in ${namespaces.join(", ")}` : role;
  async function signOut() {
    await send("session", {}, { method: "DELETE" });
    location.assign("/signin");
  }
  return (
    <span class="account">
      <Problem error={error} />
      <span class="clipped" title={`Signed in as ${name}`}>
        {name}
      </span>
      {rights !== name && (
        <span class="bar-note" title={rights}>
          {rights}
        </span>
      )}
      <button class="link" onClick={() => start(signOut)}>
        Sign out
      </button>
    </span>
  );
}
