import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Session } from "./rows";

export const SessionContext = createContext<Session | null>(null);

export const useSession = () => useContext(SessionContext)!;

export type Rights = ReturnType<typeof useRights>;

/** What to offer. The server decides what is allowed. */
export function useRights() {
  const { role, namespaces } = useSession();
  const seesAll = !namespaces?.length;
  const operates = role !== "viewer";
  return {
    seesAll,
    operates,
    operatesAll: operates && seesAll,
    administers: role === "admin" && seesAll,
  };
}
