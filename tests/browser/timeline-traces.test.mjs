// The timeline of real traces, of a live capture and of saved pages.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { eventually, savePage, serve } from "./harness.mjs";
import { assertNear, crowdedTrace, openTimeline, smallTrace, span } from "./timeline.mjs";
import { EIGHT_RANKS, gputapJson, H100, liveCapture } from "./traces.mjs";

const matchCount = (timeline, count) =>
  timeline.page.getByText(`${count.toLocaleString("en-US")} match`).waitFor();
const countOf = (rows, text) =>
  rows
    .filter(({ name }) => name.toLowerCase().includes(text))
    .reduce((sum, row) => sum + row.count, 0);

test(
  "eight ranks are all in the first view, and a link opens one",
  { skip: EIGHT_RANKS.skip },
  async (t) => {
    const timeline = await openTimeline(t, await serve(EIGHT_RANKS.path));
    const ranks = async () => (await timeline.labels()).filter((label) => label.startsWith("rank"));
    assert.deepEqual(
      await ranks(),
      [0, 1, 2, 3, 4, 5, 6, 7].map((rank) => `rank ${rank}`),
    );
    for (const rank of (await ranks()).slice(1)) {
      const colours = await timeline.pixels(rank, 10_000, 0.2, 500);
      assert.ok(
        colours.some(([red, , blue]) => blue - red > 60),
        `${rank} shows kernels`,
      );
    }

    await timeline.page.evaluate(
      () => (location.hash = "#/timeline?from_us=9000&to_us=12000&process=6"),
    );
    await timeline.page.getByRole("button", { name: "rank 6", expanded: true }).waitFor();
    assert.deepEqual((await timeline.labels()).join().match(/GPU \d+/g), Array(4).fill("GPU 6"));
    const { from, to } = await timeline.drawn();
    assert.deepEqual([from, to], [8000, 13_000]);

    await timeline.page.getByRole("searchbox", { name: "Search events" }).fill("ncclKernel");
    await matchCount(
      timeline,
      countOf(gputapJson("stats", EIGHT_RANKS.path, "-r", "kernels"), "ncclkernel"),
    );
  },
);

test(
  "a search leads to an H100 kernel, its Python stack and its operator's shapes",
  { skip: H100.skip },
  async (t) => {
    const kernels = gputapJson("stats", H100.path, "-r", "kernels");
    const timeline = await openTimeline(t, await serve(H100.path), "search=flash_fwd");
    const { drawer } = timeline;
    await matchCount(timeline, countOf(kernels, "flash_fwd"));
    await drawer.getByRole("region", { name: "Nsight Compute" }).getByText(/^ncu /).waitFor();
    await timeline.page.evaluate(
      () => (location.hash = "#/timeline?from_us=30000&to_us=31000&search=flash_fwd"),
    );
    await drawer.waitFor({ state: "detached" });
    await timeline.press("n");
    await drawer
      .getByRole("region", { name: "Python stack" })
      .getByText(/Qwen2Attention/)
      .waitFor();

    await drawer
      .getByRole("region", { name: "Arguments" })
      .getByText(/^\[\[\d+, /)
      .first()
      .waitFor();
    assert.ok((await timeline.labels()).includes("GPU 0 stream 7"));
  },
);

test("a live capture shows its steps, and its operators add up as in the report", async (t) => {
  const trace = await liveCapture();
  const [step] = gputapJson("stats", trace, "-r", "steps");
  const addmm = gputapJson("stats", trace, "-r", "ops").find(({ name }) => name === "aten::addmm");
  const timeline = await openTimeline(t, await serve(trace));
  await timeline.click(`pid ${step.pid}`, step.start_us + step.duration_us / 2);
  await timeline.selected(`Step ${step.step}`);

  await timeline.press("Escape", "r");
  const row = (await timeline.csv()).split("\n").find((line) => line.startsWith("aten::addmm,"));
  const [, , count, total] = row.split(",").map(Number);
  assert.equal(count, addmm.count);
  assertNear(total, addmm.total_us, 0.01);
});

test("a saved page answers as the server does", async (t) => {
  const trace = smallTrace(
    "recursive.json",
    [0, 1].map((i) => span("python_function", `train.py(${i}): walk`, 300_000 + i, 900 - 2 * i)),
  );
  const answers = [];
  for (const site of [await serve(trace), savePage(trace)]) {
    const timeline = await openTimeline(t, site, "search=gemm");
    await matchCount(timeline, 2);
    await timeline.page.getByText("1 of 2 matches").waitFor();
    await timeline.press("n");
    await timeline.selected("second_gemm");
    await timeline.press("[", ",", "]");
    await timeline.selected("first_gemm");
    await timeline.drawer.getByText("Arguments of aten::mm").waitFor();
    const details = await timeline.drawer.textContent();

    await timeline.page.evaluate(() => (location.hash = "#/timeline?view_us=130000_575015"));
    await timeline.drawer.waitFor({ state: "detached" });
    await timeline.press("r");
    answers.push({ details, csv: (await timeline.csv()).split("\n").sort() });

    await timeline.page.evaluate(() => (location.hash = "#/timeline?view_us=560000_560040"));
    await eventually(async () => assert.equal((await timeline.drawn()).from, 560_000));
    assert.equal(await timeline.isBlue("stream 9", 560_005), false);
    assert.equal(await timeline.isBlue("stream 9", 560_015), true);
  }
  assert.deepEqual(answers[1], answers[0]);
  assert.ok(answers[0].csv.some((row) => row.startsWith("walk,function,2,900,900,899")));
});

test("a saved page that is short of room says where its detail ends", async (t) => {
  const room = statSync(savePage(smallTrace()).path).size + 40_000;
  const timeline = await openTimeline(
    t,
    savePage(crowdedTrace(), "--max-size", `${Math.round(room / 1000)}k`),
  );
  const notice = timeline.page.getByText(/merges events shorter than .* gputap view/);
  assert.equal(await timeline.isBlue("stream 7", 340_000), true);
  assert.equal(await notice.count(), 0);
  await timeline.page.getByRole("searchbox", { name: "Search events" }).fill("crowd");
  await timeline.page.getByText("27,000 matches, highlighted").waitFor();
  assert.equal(await timeline.isBlue("stream 9", 700_000), true);
  assert.equal(await timeline.isBlue("stream 9", 900_000), false);
  await timeline.page.evaluate(() => (location.hash = "#/timeline?view_us=340000_340001"));
  await notice.waitFor();
  await timeline.click("stream 7", 340_000.5);
  await timeline.selected("first_gemm");
  await timeline.drawer.getByText("did not fit in this saved page").waitFor();
});
