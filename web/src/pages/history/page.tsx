import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { isConsole, isStatic } from "../../api";
import { Panel } from "../../components/panel";
import { Await, Empty } from "../../components/states";
import { useSize } from "../../components/use-size";
import { sentence } from "../../format";
import { setParams, useRoute } from "../../router";
import { clamp } from "../../timeline/model/span";
import { Some } from "../diagnosis/some";
import { formatSpan, zoneAt } from "./clock";
import { FlamePanel } from "./flames";
import { IncidentPanel } from "./incident";
import { concerns, IncidentList } from "./incidents";
import { Plot, type PlotProps } from "./plot";
import { inOrder, ProcessPicker } from "./process-picker";
import { RangeBar } from "./range-bar";
import type { Heat, History, Incident } from "./rows";
import { RangeTools, TimeTools } from "./tools";
import { useLatest } from "./use-latest";
import { showIncident, showLast, showProcess, type Side, spanParams, viewOf } from "./view";
import "./history.css";

const POLL_MS = 2000;
/** What the plot's scales and margins take of a panel's width. */
const PLOT_MARGINS_PX = 84;
const NARROWEST_COLUMN_PX = 1.5;
const COLUMNS = { least: 300, most: 2000, grain: 100 };

export function HistoryPage() {
  const answer = useLatest<History>("history", {}, "", POLL_MS);
  return (
    <Await answer={answer.data ? { ...answer, error: undefined } : answer} what="Reading the store">
      {(history) =>
        history.processes.length || history.incidents.length ? (
          <Store history={history} error={answer.error} />
        ) : (
          <Empty title="No process has been watched yet">
            {history.is_live
              ? "The watch is running. Processes appear here as it finds them."
              : isConsole()
                ? "Apply a plan to this node under Continuous profiling, and they will appear here."
                : "Start gputap watch with this store, and they will appear here."}
          </Empty>
        )
      }
    </Await>
  );
}

/** `error` is why `history` could not be brought up to date. */
function Store({ history, error }: { history: History; error: Error | undefined }) {
  const { params } = useRoute();
  const [side, setSide] = useState<Side>("range");
  const processes = useMemo(() => inOrder(history.processes), [history]);
  const usual = processes.find(({ role }) => role === "worker") ?? processes[0];
  const process = params.process ? processes.find(({ id }) => id === params.process) : usual;
  const view = process && viewOf(params, process);
  const incident = history.incidents.find(({ id }) => id === params.incident);
  const own = history.incidents.filter((incident) => process && concerns(incident, process));

  // The first process changes as others come and go, and the one on show must not.
  useLayoutEffect(() => {
    if (!params.process && usual) setParams({ process: usual.id });
  }, [params.process, usual?.id]);

  const processOf = ({ process }: Incident) => processes.find(({ id }) => id === process);
  const onIncident = (chosen: Incident) => showIncident(chosen, processOf(chosen));

  return (
    <div class="page history">
      <div class="history-tools">
        <ProcessPicker
          processes={processes}
          chosen={process}
          onChoose={(next) => showProcess(next, params)}
        />
        <span class="spacer" />
        {view && isStatic && (
          <span class="note">
            {formatSpan(view.whole)} {zoneAt(view.whole.from)}
          </span>
        )}
        {view && !isStatic && <TimeTools view={view} isLive={process.is_live} />}
      </div>
      {error && (
        <p class="control-error" role="alert">
          {sentence(error.message)} This is the history as last read.
        </p>
      )}
      <div class="history-top">
        {view ? (
          <HeatPanel
            process={process}
            view={view}
            side={side}
            incidents={own}
            onIncident={onIncident}
          />
        ) : (
          <section class="panel">
            <Empty title="This process is not in the store">
              Its history may have passed the store's limit of size or age. Choose another.
            </Empty>
          </section>
        )}
        {history.incidents.length > 0 && (
          <IncidentList
            incidents={history.incidents}
            processOf={processOf}
            chosen={incident}
            onChoose={onIncident}
          />
        )}
      </div>
      {view?.shown && <RangeTools process={process!.id} view={view} side={side} onSide={setSide} />}
      {incident && <IncidentPanel key={incident.id} incident={incident} />}
      {view?.shown && (
        <div class="side-by-side history-flames" key={process!.id}>
          <FlamePanel measure="cpu" process={process!} view={view} />
          <FlamePanel measure="gpu" process={process!} view={view} />
        </div>
      )}
      {history.unreadable.length > 0 && (
        <Panel title="Left out" note="Parts of the store that cannot be read">
          <ul class="remarks">
            <Some items={history.unreadable} noun="part">
              {(reason) => <li>{sentence(reason)}</li>}
            </Some>
          </ul>
        </Panel>
      )}
    </div>
  );
}

function HeatPanel(props: Omit<PlotProps, "heat" | "width">) {
  const { process, view, incidents } = props;
  const [panel, size] = useSize<HTMLElement>();
  const width = size.width - PLOT_MARGINS_PX;
  const fitting = Math.floor(width / NARROWEST_COLUMN_PX / COLUMNS.grain) * COLUMNS.grain;
  const columns = clamp(fitting, COLUMNS.least, COLUMNS.most);
  const answer = useLatest<Heat>(
    "history/heat",
    view.shown && size.width
      ? { process: process.id, ...(!isStatic && { ...spanParams(view.shown), columns }) }
      : undefined,
    view.subject,
  );
  const heat = answer.params?.process === process.id ? answer.data : undefined;
  return (
    <section
      class={heat && view.shown && answer.isStale ? "panel heat stale" : "panel heat"}
      aria-label="Load over time"
      ref={panel}
    >
      {!isStatic && <RangeBar process={process} view={view} incidents={incidents} />}
      {view.shown ? (
        <Await answer={heat ? { ...answer, error: undefined } : { ...answer, data: undefined }}>
          {(heat) => <Plot {...props} heat={heat} width={width} />}
        </Await>
      ) : (
        <Empty title="The process was not watched at that time">
          Its history is of {formatSpan(view.whole)}.{" "}
          <button class="link" onClick={() => showLast(Infinity, view)}>
            Show all of it
          </button>
        </Empty>
      )}
    </section>
  );
}
