import { useMemo } from "preact/hooks";
import type { Params } from "../../api";
import { CsvButton, Segmented, Select } from "../../components/controls";
import { Missing } from "../../components/missing";
import { Picker, SidePickers } from "../../components/pickers";
import { Await, Empty } from "../../components/states";
import { type Choices, choicesOf, type Mode, modesOf, SINGULAR, usualSides } from "../../comparing";
import { numberParam, setParams, useRoute } from "../../router";
import type { Diff, Frame, Step, Summary } from "../../rows";
import { useRun, useStatus } from "../../shell/status";
import { useAnswer } from "../../use-answer";
import { Explorer } from "./explorer";
import "./flame.css";

const SAMPLE_NOTES: Record<string, string | undefined> = {
  cpu_samples: "From samples of running threads",
  python_samples: "From samples of Python's threads, whether they ran or waited",
};

export function FlamePage() {
  const steps = useAnswer<Step[]>("stats", { report: "steps" });
  const summary = useAnswer<Summary>("summary");
  return (
    <Await answer={summary}>
      {(data) => <Await answer={steps}>{(rows) => <Flame summary={data} steps={rows} />}</Await>}
    </Await>
  );
}

/** A frame's index means nothing in another graph. */
const showOther = (changes: Params) => setParams({ ...changes, zoom: null, frame: null }, "push");

function Flame({ summary, steps }: { summary: Summary; steps: Step[] }) {
  const { params } = useRoute();
  const { runs } = useStatus();
  const run = useRun();
  const choices = useMemo(() => choicesOf(summary, steps, runs), [summary, steps]);
  const modes = modesOf(choices);
  const compare = modes.find((mode) => mode === params.compare);
  const measure = params.measure === "gpu" ? "gpu" : "cpu";

  // The server knows the median step and the slowest.
  const needsSteps = compare === "steps" && !(params.step && params.baseline_step);
  const usualSteps = useAnswer<Diff>(needsSteps ? "diff" : null);
  const { baseline, comparison } = usualSteps.data ?? {};
  const usual =
    compare === "steps"
      ? [baseline?.step, comparison?.step]
      : compare
        ? usualSides(compare, summary, choices, run)
        : [];

  const request: Params = { measure };
  for (const [mode, name] of Object.entries(SINGULAR)) {
    const isCompared = mode === compare;
    if (mode === "runs" && !isCompared) continue; // the bar chooses the run
    request[name] = numberParam(params[name]) ?? (isCompared ? usual[1] : null);
    if (compare)
      request[`baseline_${name}`] = isCompared
        ? (numberParam(params[`baseline_${name}`]) ?? usual[0])
        : request[name];
  }
  const frames = useAnswer<Frame[]>(needsSteps && !usualSteps.data ? null : "flame", request);
  const hasPython = summary.sources.some(
    ({ name, status }) => name === "pystack" && status === "recorded",
  );

  const sampled = ["cpu_samples", "python_samples"].find((source) =>
    summary.sources.some(({ name, status }) => name === source && status === "recorded"),
  );

  function setCompare(next: string) {
    const cleared = Object.values(SINGULAR).map((name): [string, null] => [
      `baseline_${name}`,
      null,
    ]);
    const dropped = [compare, next as Mode].flatMap((mode) =>
      mode && mode !== "runs" ? [[SINGULAR[mode], null] as [string, null]] : [],
    );
    showOther({ ...Object.fromEntries([...cleared, ...dropped]), compare: next });
  }

  return (
    <div class="page">
      <section class="panel fills" aria-label="Flame graph">
        <header class="toolbar">
          <Segmented
            label="Measure"
            value={measure}
            options={[
              ["cpu", "CPU time"],
              ["gpu", "GPU time"],
            ]}
            onChange={(next) => showOther({ measure: next })}
          />
          {modes.map(
            (mode) =>
              mode !== compare &&
              mode !== "runs" && (
                <Scope key={mode} mode={mode} choices={choices} request={request} />
              ),
          )}
          {modes.length > 0 && (
            <Select
              label="Compare"
              value={compare ?? ""}
              options={[
                ["", "No comparison"],
                ...modes.map((mode): [string, string] => [mode, `Compare ${mode}`]),
              ]}
              onChange={setCompare}
            />
          )}
          {compare && <Sides mode={compare} choices={choices} request={request} />}
          <span class="spacer" />
          {!!frames.data?.[0]?.total_us && (
            <CsvButton name={`flame-${measure}`} route="flame" params={request} />
          )}
        </header>
        <Await
          answer={usualSteps.error ? { ...usualSteps, data: undefined } : frames}
          what="Adding up stacks"
        >
          {(rows) =>
            rows[0]?.total_us || rows[0]?.baseline_us ? (
              <Explorer frames={rows}>
                {compare
                  ? "Widths are both sides together"
                  : rows.some(({ kind }) => kind.endsWith("frame"))
                    ? (SAMPLE_NOTES[sampled ?? ""] ??
                      "Threads without recorded calls have sampled stacks")
                    : !hasPython && "No Python was recorded, so stacks are of operators and ranges"}
              </Explorer>
            ) : request.step != null || request.rank != null ? (
              <Empty title={`No ${measure.toUpperCase()} time in this part of the trace`} />
            ) : (
              <Missing source={measure === "gpu" ? "gpu" : "pystack"} />
            )
          }
        </Await>
      </section>
    </div>
  );
}

interface ControlProps {
  mode: Mode;
  choices: Choices;
  request: Params;
}

function Scope({ mode, choices, request }: ControlProps) {
  const name = SINGULAR[mode];
  return (
    <Picker
      label={`Only one ${name}`}
      any={`All ${mode}`}
      choices={choices[mode]}
      value={request[name] as number | null}
      onChange={(value) => showOther({ [name]: value })}
    />
  );
}

function Sides({ mode, choices, request }: ControlProps) {
  const names = { baseline: `baseline_${SINGULAR[mode]}`, comparison: SINGULAR[mode] };
  const sides = {
    baseline: request[names.baseline] as number,
    comparison: request[names.comparison] as number,
  };
  return (
    <SidePickers
      choices={choices[mode]}
      sides={sides}
      onChange={({ baseline, comparison }) =>
        showOther({ [names.baseline]: baseline, [names.comparison]: comparison })
      }
    />
  );
}
