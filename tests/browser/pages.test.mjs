// Every page but the timeline, on real traces, against the command line's figures.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, savePage, serve } from "./harness.mjs";
import {
  assertShows,
  assertTable,
  downloadCsv,
  fact,
  goTo,
  linkOf,
  panel,
  rowsOf,
} from "./reading.mjs";
import { EIGHT_RANKS, gputap, gputapJson, H100, liveCapture } from "./traces.mjs";

async function checkOverview(page, summary) {
  assertShows(await fact(page, "Recorded"), summary.duration_us);
  assertShows(await fact(page, "Events"), summary.events);

  const findings = panel(page, "Findings");
  assert.deepEqual(
    await findings.locator("h3").allTextContents(),
    summary.findings.map(({ title }) => title),
  );
  const [first] = summary.findings;
  const opened = summary.findings.find(({ severity }) => severity !== "info") ?? first;
  await findings.getByText(opened.evidence.replaceAll(/(?<=\d) us\b/g, " µs")).waitFor();
  const link = await linkOf(findings.locator("a").first());
  assert.deepEqual(
    [link.page, link.from_us, link.to_us, link.process, link.finding],
    ["#/timeline", first.start_us, first.end_us, first.process, first.title].map((part) =>
      part?.toString(),
    ),
  );

  await assertTable(page, "Processes", summary.processes, {
    PID: "pid",
    "Median step": "median_step_us",
  });
  if (summary.devices.length)
    await assertTable(page, "GPUs", summary.devices, {
      Name: "name",
      Utilisation: "utilization",
      Compute: "compute_us",
      Comm: "communication_us",
      Memory: "memory_us",
      Idle: "idle_us",
    });
  else assert.equal(await panel(page, "GPUs").count(), 0);

  const gaps = (await panel(page, "Not recorded").textContent()).toLowerCase();
  const unasked = summary.sources.filter(({ reason }) => reason?.startsWith("not asked for"));
  const line = `add to -t: ${unasked.map(({ name }) => name).join(", ")}`;
  assert.equal(gaps.includes(line), unasked.length > 0);
  for (const source of summary.sources)
    assert.ok(
      !source.reason || unasked.includes(source) || gaps.includes(source.reason.toLowerCase()),
    );
  await panel(page, "Costliest operators").locator("li").first().waitFor();
}

async function checkKernels(page, trace) {
  await goTo(page, "Kernels");
  const tables = [
    [
      "kernels",
      "Kernels",
      "No GPU work",
      { Kernel: "short_name", Count: "count", Median: "median_us" },
    ],
    ["ops", "Operators", "No operators", { Operator: "name", Count: "count", Self: "self_us" }],
    ["ranges", "Ranges", "No ranges", { Range: "name", Count: "count", Mean: "mean_us" }],
    ["python", "Python functions", "No Python calls", { Function: "name", Self: "self_us" }],
  ];
  for (const [report, title, empty, fields] of tables) {
    const rows = gputapJson("stats", trace, "-r", report);
    if (rows.length || report !== "kernels")
      await page.locator(`button:text-is("${title}")`).click();
    if (!rows.length) {
      await page.getByText(`${empty} in this trace`).waitFor();
      continue;
    }
    await assertTable(page, title, rows, { ...fields, Total: "total_us" });
    assert.equal(await downloadCsv(page), gputap("stats", trace, "-r", report, "--csv"));
    assert.deepEqual(await linkOf(page.locator("td a").first()), {
      page: "#/timeline",
      search: rows[0].name,
    });
  }
  const classes = gputapJson("stats", trace, "-r", "classes");
  await eventually(async () => {
    const figures = await panel(page, "Kernel time by class")
      .locator(".figure:nth-child(3)")
      .allTextContents();
    classes.forEach((row, index) => assertShows(figures[index], row.total_us));
  });
  const gemm = classes.find((row) => row.class === "gemm");
  if (gemm)
    assertShows(
      await page.locator('.tensor-cores li:has-text("gemm") b').textContent(),
      gemm.tensor_core_share,
    );
}

async function checkSteps(page, trace, diffOptions) {
  await goTo(page, "Steps");
  const steps = gputapJson("stats", trace, "-r", "steps");
  await assertTable(page, "Steps", steps, { Step: "step", Duration: "duration_us" });
  const bars = await page.locator('path[data-tone="idle"]').getAttribute("d");
  assert.equal(bars.split("M").length - 1, steps.length);
  assert.equal((await page.locator("path.loss").count()) > 0, steps[0].loss !== null);
  const link = await linkOf(panel(page, "Steps in the chart").locator("td a").first());
  assert.equal(+link.from_us, steps[0].start_us);
  assert.ok(Math.abs(link.to_us - link.from_us - steps[0].duration_us) < 0.002);

  if (!diffOptions) return page.getByText("Nothing to compare with").waitFor();
  await assertTable(page, "Difference", gputapJson("diff", trace, ...diffOptions), {
    Name: "name",
    Baseline: "baseline_us",
    Comparison: "comparison_us",
    Change: "delta_us",
  });
  assert.equal(
    await downloadCsv(page, panel(page, "Difference")),
    gputap("diff", trace, ...diffOptions, "--csv"),
  );
  await page.getByText("As a flame graph").click();
  await page.getByText("Widths are both sides together").waitFor();
  await page.getByLabel("Compare", { exact: true }).selectOption("");
}

async function checkFlame(page, trace) {
  await goTo(page, "Flame graph");
  await page.locator('.frame[data-tone="operator"]').first().waitFor();
  await page.getByText("GPU time", { exact: true }).click();
  const [{ us }] = gputapJson(
    "query",
    trace,
    "SELECT sum(duration_us) AS us FROM events WHERE kind IN ('kernel', 'copy', 'set')",
  );
  if (us === null) return page.getByText("No GPU work in this trace").waitFor();
  await eventually(async () =>
    assertShows(await page.locator('[data-index="0"] small').textContent(), us),
  );
}

async function checkSql(page, trace) {
  await goTo(page, "SQL");
  await page.locator('summary:text-is("python_calls")').waitFor();
  await page.getByText("Events by kind").click();
  const sql = await page.getByLabel("SQL", { exact: true }).inputValue();
  await assertTable(page, "Result", gputapJson("query", trace, sql), {
    kind: "kind",
    events: "events",
    total_us: "total_us",
  });
  assert.equal(await downloadCsv(page), gputap("query", trace, sql, "--csv"));
}

async function checkPages(t, site, trace, diffOptions) {
  const page = await open(t, site);
  await checkOverview(page, gputapJson("report", trace));
  await checkKernels(page, trace);
  await checkSteps(page, trace, diffOptions);
  await checkFlame(page, trace);
  if (!site.path) await checkSql(page, trace);
  else {
    await goTo(page, "SQL");
    await page.getByText("gputap view TRACE").waitFor();
  }
  return page;
}

const LATE_RANK = ["--baseline-rank", "1", "--comparison-rank", "7"];

test("a live capture of a CPU job", async (t) => {
  const trace = await liveCapture();
  const page = await checkPages(t, await serve(trace), trace, []);
  await goTo(page, "Steps");
  assert.equal((await rowsOf(page, "Steps"))[0].Compute, undefined);
  assert.match(await page.locator(".readout").textContent(), /Other operators\d.*Backward\d/);
  const bars = await page.locator('.step-chart [data-tone="operator"]').getAttribute("d");
  assert.equal(bars.split("M").length - 1, (await rowsOf(page, "Steps")).length);
});

test("a saved page of that capture, from disk", async (t) => {
  const trace = await liveCapture();
  await checkPages(t, savePage(trace), trace, []);
});

test("eight ranks", { skip: EIGHT_RANKS.skip }, async (t) => {
  const page = await checkPages(t, await serve(EIGHT_RANKS.path), EIGHT_RANKS.path, LATE_RANK);
  await goTo(page, "Steps");
  await page.locator(".step-chart").press("End");
  await page.keyboard.press("Enter");
  await page.getByText("GPU 7 stream 84").waitFor();
});

test("a saved page of eight ranks", { skip: EIGHT_RANKS.skip }, async (t) => {
  await checkPages(t, savePage(EIGHT_RANKS.path), EIGHT_RANKS.path, LATE_RANK);
});

test("an H100", { skip: H100.skip }, async (t) => {
  await checkPages(t, await serve(H100.path), H100.path);
});
