import type { FunctionComponent } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { Empty, Failed } from "../components/states";
import { href, useRoute } from "../router";
import { Brand, ThemeSwitch } from "../shell/bar";
import { AuditPage } from "./pages/audit";
import { ConfigPage } from "./pages/config";
import { ContinuousPage } from "./pages/continuous";
import { NewDiagnosisPage, NewProfilePage } from "./pages/new-record";
import { NodePage } from "./pages/node";
import { NodesPage } from "./pages/nodes";
import { PlanPage } from "./pages/plan";
import { RecordPage } from "./pages/record";
import { RecordsPage } from "./pages/records";
import { TokensPage } from "./pages/tokens";
import { Account } from "./parts/account";
import { type Rights, useRights, useSession } from "./session";

interface Page {
  id: string;
  title: string;
  View: FunctionComponent;
  needs?: keyof Rights;
  /** The tab that stands for it, if it has none. */
  under?: string;
}

const PAGES: Page[] = [
  { id: "nodes", title: "Nodes", View: NodesPage },
  { id: "node", title: "Node", View: NodePage, under: "nodes" },
  { id: "profile", title: "New profile", View: NewProfilePage, needs: "operates" },
  { id: "diagnose", title: "New diagnosis", View: NewDiagnosisPage, needs: "operates" },
  { id: "records", title: "Records", View: RecordsPage },
  { id: "record", title: "Record", View: RecordPage, under: "records" },
  { id: "continuous", title: "Continuous profiling", View: ContinuousPage, needs: "seesAll" },
  {
    id: "config",
    title: "Configuration",
    View: ConfigPage,
    needs: "operatesAll",
    under: "continuous",
  },
  { id: "plan", title: "Plan", View: PlanPage, needs: "operatesAll", under: "continuous" },
  { id: "tokens", title: "Tokens", View: TokensPage, needs: "administers" },
  { id: "audit", title: "Audit log", View: AuditPage, needs: "administers" },
];

export function ConsoleApp() {
  const route = useRoute();
  const rights = useRights();
  const page = PAGES.find(({ id }) => id === route.page || !route.page);
  const isOffered = ({ needs }: Page) => !needs || rights[needs];
  const subject = route.params.name ?? route.params.id;

  useEffect(() => {
    document.title = [page?.title, subject, "gputap"].filter(Boolean).join(" · ");
  }, [page, subject]);

  return (
    <>
      <header class="bar console-bar">
        <Brand version={useSession().version} />
        <nav aria-label="Pages">
          {PAGES.filter((tab) => !tab.under && isOffered(tab)).map(({ id, title }) => (
            <a
              key={id}
              href={href(id)}
              aria-current={id === (page?.under ?? page?.id) ? "page" : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
        <span class="spacer" />
        <Account />
        <ThemeSwitch />
      </header>
      <main class="console" key={`${page?.id} ${subject}`}>
        {!page ? (
          <Empty title="There is no such page">
            <a href={href("nodes")}>Go to the nodes</a>
          </Empty>
        ) : isOffered(page) ? (
          <Content page={page} />
        ) : (
          <Empty title="Your token does not allow this">Ask an admin for one that does.</Empty>
        )}
      </main>
    </>
  );
}

function Content({ page }: { page: Page }) {
  const [crash] = useErrorBoundary(console.error) as [Error | undefined, unknown];
  return crash ? <Failed error={crash} /> : <page.View />;
}
