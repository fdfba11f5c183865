import { useEffect, useState } from "preact/hooks";
import { enterConsole } from "../api";
import { Failed, Loading } from "../components/states";
import { App } from "../shell/app";
import { ConsoleApp } from "./app";
import { failedWith, get } from "./calls";
import { Dialog } from "./parts/dialog";
import type { Session } from "./rows";
import { SessionContext } from "./session";
import { NodeHistory, RecordReport } from "./viewers";
import "./console.css";

const [, recordId, nodeName] =
  /^\/(?:records\/([^/]+)|nodes\/([^/]+)\/history)\/?$/.exec(location.pathname) ?? [];
const tracePrefix = recordId ? `records/${recordId}/` : nodeName && `nodes/${nodeName}/`;

/** Finds out who is signed in, and shows what the path names. */
export function Entrance() {
  const [session, setSession] = useState<Session | Error>();
  useEffect(() => {
    get<Session>("session").then((session) => {
      enterConsole(session.csrf_token, tracePrefix);
      setSession(session);
    }, setSession);
  }, []);

  if (!session) return <Loading />;
  // A console shows its sign-in page instead, so this is `gputap view` without its token.
  if (failedWith(session, "token")) return <App />;
  if (session instanceof Error) return <Failed error={session} retry={() => location.reload()} />;
  return (
    <SessionContext.Provider value={session}>
      {recordId ? (
        <RecordReport id={decodeURIComponent(recordId)} />
      ) : nodeName ? (
        <NodeHistory name={decodeURIComponent(nodeName)} />
      ) : (
        <ConsoleApp />
      )}
      <SessionEnd />
    </SessionContext.Provider>
  );
}

function SessionEnd() {
  const [hasEnded, setHasEnded] = useState(false);
  useEffect(() => addEventListener("tokenrefused", () => setHasEnded(true)), []);
  if (!hasEnded) return null;
  const signIn = () => location.reload();
  return (
    <Dialog title="Your session has ended" onClose={signIn}>
      <p>It expired, or its token was revoked. What you started goes on.</p>
      <footer>
        <button class="button primary" onClick={signIn}>
          Sign in again
        </button>
      </footer>
    </Dialog>
  );
}
