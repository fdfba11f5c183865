import type { FunctionComponent } from "preact";
import { isConsole } from "../api";
import { DiagnosisPage } from "../pages/diagnosis/page";
import { FlamePage } from "../pages/flame/page";
import { HistoryPage } from "../pages/history/page";
import { KernelsPage } from "../pages/kernels/page";
import { MemoryPage } from "../pages/memory/page";
import { NetworkPage } from "../pages/network/page";
import { OverviewPage } from "../pages/overview/page";
import { SqlPage } from "../pages/sql/page";
import { StepsPage } from "../pages/steps/page";
import { SystemPage } from "../pages/system/page";
import { TimelinePage } from "../timeline/page";
import type { Run, Status } from "./status";

export interface Page {
  id: string;
  title: string;
  View: FunctionComponent;
  /** The parameters that still hold in another run; all, if this is absent. */
  portable?: string[];
}

const PAGES: Page[] = [
  { id: "overview", title: "Overview", View: OverviewPage },
  { id: "timeline", title: "Timeline", View: TimelinePage, portable: ["search"] },
  { id: "kernels", title: "Kernels", View: KernelsPage },
  { id: "memory", title: "Memory", View: MemoryPage },
  {
    id: "steps",
    title: "Steps",
    View: StepsPage,
    portable: ["by", "search", "sort", "steps_sort"],
  },
  {
    id: "flame",
    title: "Flame graph",
    View: FlamePage,
    portable: ["measure", "compare", "search"],
  },
  { id: "network", title: "Network", View: NetworkPage },
  { id: "system", title: "System", View: SystemPage },
  { id: "sql", title: "SQL", View: SqlPage },
];

const DIAGNOSIS: Page = { id: "diagnosis", title: "Diagnosis", View: DiagnosisPage };

const FOR_ANY_TRACE = ["timeline", "flame", "sql"];

const HISTORY: Page = { id: "history", title: "History", View: HistoryPage };

/** The first is the one that a run opens with. */
export function pagesOf(status: Status | undefined, run: Run | undefined): Page[] {
  if (!status?.history) return pagesOfRun(run);
  // A console's history is read by the node's agent, which runs no SQL.
  return [HISTORY, ...pagesOfRun(run).filter(({ id }) => id !== "sql" || !isConsole())];
}

function pagesOfRun(run: Run | undefined): Page[] {
  if (!run?.evidence) return PAGES;
  return [DIAGNOSIS, ...PAGES.filter(({ id }) => !run.only_evidence || FOR_ANY_TRACE.includes(id))];
}
