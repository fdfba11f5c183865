import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, open, paramsOf, savePage, serve } from "./harness.mjs";
import {
  addIncident,
  assertColumns,
  assertSpan,
  at,
  brush,
  flameOf,
  frameOf,
  lightnessOf,
  makeStore,
  mapOf,
  pointAt,
} from "./history.mjs";
import { writeJob } from "./jobs.mjs";
import { assertText, fact, goTo, panel, rowsOf } from "./reading.mjs";
import { CACHE, end, GPUTAP, gputap, gputapJson, lineOf, ROOT, scratch } from "./traces.mjs";

const MARKUP = "<img src=x>";
const store = makeStore("store", 600, "--processes", 2);

addIncident(store, "slow", 1, [400, 420], (folder) => {
  const files = ["normal.tap", "slow.tap"];
  const traces = files.map((file) => join(folder, file));
  for (const [index, us] of [100, 900].entries()) {
    const job = writeJob("job.json", { steps: 3, kernelsOf: () => [["gemm", us]] });
    gputap("import", job, "-o", traces[index]);
  }
  const steps = { baseline_step_us: 100e3, step_us: 150e3 };
  const found = { title: `Slower in ${MARKUP}`, location: "slow_tokenize (data.py:12)" };
  return { files, ...steps, ...found, diff: gputapJson("diff", ...traces) };
});
addIncident(store, "hang", 0, [300, 320], () => {
  const stack = { ranks: "0", count: 1, standing: "culprit", stack: ["wait (data.py:5)"] };
  return { title: "Rank 0 waits", files: [], diagnosis: { verdict: "hang", stacks: [stack] } };
});

const site = await serve(store);
const showing = (from, to) => `#/history?from_us=${at(from)}&to_us=${at(to)}`;
const coverageOf = (page, name) => flameOf(page, name).locator("header .note");
const press = async (page, ...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};

test("busy, idle and unobserved cells differ in both themes, and tell their time", async (t) => {
  const page = await open(t, site, showing(190, 330), { timezoneId: "Asia/Kolkata" });
  await assertColumns(page, 140);
  const [busy, unobserved, idle] = [4, 20, 120];
  for (const direction of [1, -1]) {
    await eventually(async () => {
      const [most, least] = await Promise.all(
        [busy, idle].map((column) => lightnessOf(page, "CPU", column, 25)),
      );
      assert.ok(most !== null && least !== null && direction * (least - most) > 100);
    });
    assert.equal(await lightnessOf(page, "CPU", unobserved, 25), null);
    await page.getByLabel(/^Switch to the/).click();
  }
  assert.notEqual(await lightnessOf(page, "GPU", busy, 4), null);
  assert.equal(await lightnessOf(page, "GPU", busy, 5), null);

  const tooltip = page.locator(".heat-tooltip");
  await pointAt(page, [busy, 25]);
  await assertText(tooltip.locator("b"), "Mar 1, 05:33:14.500 – 05:33:14.520");
  assert.equal(await fact(tooltip, "CPU"), "2 busy cores");
  assert.equal(await fact(tooltip, "GPU"), "Not observed");
  assert.match(await fact(tooltip, "Mean step"), /^(9\d\.\d|10\d) ms$/);
  assert.match(await fact(tooltip, "GPU utilisation"), /^(7[89]|8[012])%$/);
  await pointAt(page, [idle, 25]);
  await eventually(async () => assert.equal(await fact(tooltip, "CPU"), "Idle"));
  await page.getByText("UTC+5:30").waitFor();
});

test("brushing gives a range's flame graphs, and two ranges their difference", async (t) => {
  const page = await open(t, site, showing(380, 440));
  await assertColumns(page, 60);
  await brush(page, [2, 10], [2, 34]);
  await assertSpan(page, "range_", 382.2, 382.7);
  await assertText(coverageOf(page, "CPU"), "50 samples in 500 ms");
  await flameOf(page, "GPU").getByText("The GPU was not observed in this time").waitFor();

  // Backwards, and from low in one column to high in an earlier one.
  await brush(page, [49, 49], [30, 0]);
  await assertSpan(page, "range_", 410, 430);
  await assertText(coverageOf(page, "GPU"), "200 samples in 1 s (5.0% observed)");
  await flameOf(page, "GPU").getByText("Estimate").waitFor();
  assert.equal(await flameOf(page, "CPU").getByText("Estimate").count(), 0);
  await frameOf(page, "GPU", "ampere_sgemm").waitFor();
  await assertText(frameOf(page, "CPU", "all").locator("small"), "40.0 s");

  await page.keyboard.down("Shift");
  await brush(page, [0, 0], [9, 49]);
  await page.keyboard.up("Shift");
  await assertSpan(page, "baseline_", 380, 390);
  await flameOf(page, "CPU").getByText("Grew").waitFor();
  await frameOf(page, "CPU", "slow_tokenize").click();
  await page.reload();
  const details = flameOf(page, "CPU").locator(".flame-details");
  assert.equal(await fact(details, "Baseline"), "0");
  assert.match(await fact(details, "Change"), /^\+[67]\.\d\d s$/);
  assert.equal(await flameOf(page, "GPU").locator(".cursor").count(), 0);

  await page.getByRole("button", { name: "Show on timeline" }).click();
  await page.getByText("rank 0").first().waitFor();
  await eventually(() => assert.match(page.url(), /#\/timeline\?.*run=[1-9]/));
  await goTo(page, "History");
  await assertSpan(page, "baseline_", 380, 390);
});

test("keys choose the process, the time and the ranges", async (t) => {
  const page = await open(t, site, "", { timezoneId: "Asia/Kolkata" });
  await assertColumns(page, 300);
  await page.getByLabel("Process: rank 0").press("Enter");
  await page.getByRole("combobox").fill("made-up rank 1");
  await assertText(page.locator(".process-list > p"), "1 process");
  await press(page, "Enter");
  await page.getByLabel("Process: rank 1").waitFor();

  await page.getByLabel("Show from").fill("2026-02-30 05:31");
  await press(page, "Enter");
  await page.getByRole("alert").getByText("There is no such time").waitFor();
  await page.getByLabel("Show from").fill("5:31");
  await page.getByLabel("Show to").fill("2026-03-01 05:32:40");
  await press(page, "Enter");
  await assertSpan(page, "", 60, 160);

  await page.getByLabel("Start of the time shown").press("ArrowRight");
  await assertSpan(page, "", 70, 160);
  await page.getByLabel("End of the time shown").press("End");
  await assertSpan(page, "", 70, 600);
  await page.goBack();
  await assertColumns(page, 90);

  await page.locator(".heat-plot").focus();
  await press(page, "Home", "ArrowDown", "Enter", "ArrowRight", "ArrowDown", "Enter");
  await assertSpan(page, "range_", 70.02, 71.06);
  await press(page, "PageDown", "b", "ArrowRight", "Enter");
  await assertSpan(page, "baseline_", 81.04, 82.06);
  await press(page, "Escape");
  await eventually(async () => assert.equal((await paramsOf(page)).range_to_us, undefined));

  await page.getByLabel("Show from").fill("2020-01-01");
  await page.getByLabel("Show to").fill("2020-01-02");
  await press(page, "Enter");
  await page.getByRole("button", { name: "Show all of it" }).click();
  await assertColumns(page, 600);
});

test("a late answer does not replace a newer one", async (t) => {
  const { promise: asked, resolve: hold } = Promise.withResolvers();
  const prepare = (page) => page.route(RegExp(`flame\\?from_us=${at(10)}&measure=cpu`), hold);
  const page = await open(t, site, showing(0, 60), { prepare });
  await assertColumns(page, 60);
  await brush(page, [10, 0], [19, 49]);
  const late = await asked;
  await brush(page, [30, 0], [31, 49]);
  await assertText(coverageOf(page, "CPU"), "200 samples in 2 s");
  await late.continue();
  await page.waitForResponse(/history$/);
  assert.equal(await coverageOf(page, "CPU").textContent(), "200 samples in 2 s");
});

test("an incident shows its finding, and opens its captures", async (t) => {
  const page = await open(t, site);
  const incident = panel(page, "Incident");
  await page.getByRole("button", { name: /^Hang at/ }).click();
  assert.equal(await fact(incident, "Verdict"), "hang");
  assert.match(await incident.locator(".blamed").innerText(), /rank 0 · culprit\s+wait \(data/);
  assert.equal(await page.getByRole("button", { name: /^Slow at/ }).count(), 0);

  await panel(page, "Incidents").getByText(MARKUP).click();
  await page.getByLabel("Process: rank 1").waitFor();
  await page.getByRole("button", { name: /^Slow at/ }).waitFor();
  await assertSpan(page, "range_", 400, 420);
  await assertSpan(page, "baseline_", 380, 400);
  assert.equal(await fact(incident, "Step time"), "100 ms → 150 ms");
  assert.equal(await fact(incident, "Line"), "slow_tokenize (data.py:12)");
  const changeOfGemm = async () =>
    (await rowsOf(page, "Difference")).find(({ Name }) => Name === "gemm").Change;
  assert.equal(await changeOfGemm(), "+800 µs");
  await frameOf(page, "CPU", "slow_tokenize").waitFor();
  assert.equal(await page.locator("img").count(), 0);

  await incident.getByRole("link", { name: "Compare them" }).click();
  await page.getByText("1.10 ms → 1.90 ms").waitFor();
  assert.equal(await changeOfGemm(), "+800 µs");
});

test("a week has coarse columns, which the handles and zooming refine", async (t) => {
  const sparse = ["--rate", 1, "--cores", 0, "--steps", 0, "--no-gpu", "--tend", 3600];
  const page = await open(t, await serve(makeStore("week", 7 * 86400, ...sparse)));
  await page.getByRole("button", { name: "All", exact: true }).click();
  await assertColumns(page, 7 * 24 * 4);
  await page.getByText("+15 min").waitFor();
  await page.getByText("The process uses no GPU.").first().waitFor();
  await flameOf(page, "CPU").getByText("The CPU was idle").waitFor();
  assert.equal(await mapOf(page, "GPU").count(), 0);

  const track = await page.locator(".range-track").boundingBox();
  await page.getByLabel("Start of the time shown").hover();
  await page.mouse.down();
  await page.mouse.move(track.x + 0.9 * track.width, track.y);
  await page.mouse.up();
  await page.getByText("+2 min").waitFor();
  await page.getByLabel("Zoom in").click();
  await page.getByText("+1 min").waitFor();
});

test("evaluations do not flatten the chart of step times", async (t) => {
  const prepare = (page) =>
    page.route("**/history/heat?*", async (route) => {
      const heat = await (await route.fetch()).json();
      heat.step_us = heat.step_us.map((_, column) => (column % 10 ? 100_000 : 2_000_000));
      await route.fulfill({ json: heat });
    });
  const page = await open(t, site, "", { prepare });
  await page.getByText("Cut off; the most is 2.00 s").waitFor();
  await page.locator(".scale", { hasText: "300 ms" }).waitFor();
});

test("the other pages claim no more than a store can tell", async (t) => {
  const page = await open(t, site);
  await page.getByRole("link", { name: "Overview", exact: true }).click();
  await panel(page, "Findings").getByText("the newest first").waitFor();
  await page.getByRole("link", { name: "Steps", exact: true }).click();
  await page.getByText("Unknown: no calls were recorded.").waitFor();
  await page.getByText("A store has samples, not calls").waitFor();
});

test("a saved page holds the whole of each process", async (t) => {
  const page = await open(t, savePage(store), "", { timezoneId: "UTC" });
  await page.getByText("Mar 1, 00:00:00 – 00:10:00 UTC").waitFor();
  await frameOf(page, "CPU", "train_step").waitFor();
  await brush(page, [10, 0], [90, 49]);
  await flameOf(page, "CPU").getByText("Not in this saved page").waitFor();
  await panel(page, "Incidents").getByText(MARKUP).click();
  assert.equal(await fact(panel(page, "Incident"), "Step time"), "100 ms → 150 ms");
});

test("the page follows a real watch, and outlasts its server", async (t) => {
  const env = { ...process.env, CUDA_VISIBLE_DEVICES: "", GPUTAP_DCGM: "off" };
  const options = { stdio: ["ignore", "pipe", "pipe"], env };
  const python = join(CACHE, "torch-system/bin/python");
  const job = spawn(python, [join(ROOT, "scripts/demo_job.py")], options);
  t.after(() => end(job));
  await lineOf(job.stdout, /^training/);
  const live = scratch("live");
  const watch = spawn(GPUTAP, ["watch", `${job.pid}`, "--store", live, "--triggers=none"], options);
  t.after(() => end(watch));
  await lineOf(watch.stderr, /watching process/);

  const served = await serve(live);
  const page = await open(t, served, "", { expectedErrors: /net::ERR_/ });
  await page.getByLabel(`Process: pid ${job.pid}`).waitFor();
  await page.getByRole("button", { name: "Live", pressed: true }).waitFor();
  const columns = async () => Number(await mapOf(page, "CPU").getAttribute("width"));
  const atFirst = await columns();
  await eventually(async () => assert.ok((await columns()) > atFirst));
  await page.getByRole("img", { name: /^Step time/ }).waitFor();

  // Choosing a frame holds the graph's range, so that the frame stays.
  await frameOf(page, "CPU", "backward").waitFor();
  // Found and clicked in one go, as a live graph can be redrawn between the two.
  await flameOf(page, "CPU").evaluate((graph) => {
    const frames = [...graph.querySelectorAll(".frame")];
    frames.find(({ textContent }) => textContent.includes("backward")).click();
  });
  await page.getByRole("group", { name: "Range", exact: true }).waitFor();
  const atChoice = await columns();
  await eventually(async () => assert.ok((await columns()) > atChoice));
  assert.match(await flameOf(page, "CPU").locator(".full-name").textContent(), /backward/);

  await served.stop();
  await page.getByRole("alert").getByText("The server does not answer").waitFor();
  assert.ok((await columns()) > atFirst);
});
