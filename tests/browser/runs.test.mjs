// Several runs in one page, and what the chart of steps marks.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, paramsOf, savePage, serve } from "./harness.mjs";
import { writeJob } from "./jobs.mjs";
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
import { gputap, gputapJson, writeTrace } from "./traces.mjs";

const CHANGES = { Name: "name", Baseline: "baseline_us", Change: "delta_us" };
const runs = [
  writeJob("old.json", {
    rank: 0,
    steps: 3,
    kernelsOf: () => [
      ["gemm", 400],
      ["old_kernel", 50],
    ],
  }),
  writeJob("new.json", { rank: 0, steps: 5, kernelsOf: () => [["gemm", 900]] }),
];

for (const [where, make] of [
  ["a server", serve],
  ["a saved page", savePage],
])
  test(`two runs in ${where}`, async (t) => {
    const page = await open(t, await make(...runs), "#/kernels");
    const switchTo = (label) => page.getByLabel("Run", { exact: true }).selectOption({ label });
    const assertKernels = (run) =>
      assertTable(page, "Kernels", gputapJson("stats", run, "-r", "kernels"), {
        Total: "total_us",
      });
    await assertKernels(runs[1]);
    await switchTo("old.json");
    await assertKernels(runs[0]);
    await page.reload();
    await assertKernels(runs[0]);

    await page.getByRole("link", { name: "old_kernel" }).last().click();
    await page.locator(".tl").getByText("old_kernel").first().waitFor();
    assert.equal((await paramsOf(page)).run, "0");
    await switchTo("new.json");
    await eventually(async () => assert.equal(await page.getByText("old_kernel").count(), 0));

    await goTo(page, "Steps");
    await assertTable(page, "Difference", gputapJson("diff", ...runs), CHANGES);
    assert.equal(
      await downloadCsv(page, panel(page, "Difference")),
      gputap("diff", ...runs, "--csv"),
    );
    await eventually(async () =>
      assert.deepEqual(await page.locator(".step-plots h3").allTextContents(), [
        "Bold.jsonrank 0, 3 steps, mean 1.45 ms",
        "Cnew.jsonrank 0, 5 steps, mean 1.90 ms",
      ]),
    );
    const [before, after] = await page
      .locator('path[data-tone="idle"]')
      .evaluateAll((paths) => paths.map((path) => path.getBBox().height));
    assert.ok(Math.abs(before / after - 1450 / 1900) < 0.01);
    await page.locator(".step-chart").first().press("End");
    const link = await linkOf(page.getByText("Show on timeline"));
    assert.deepEqual([link.run, link.from_us], ["0", "2900"]);

    await page.getByText("As a flame graph").click();
    await page.getByText("GPU time", { exact: true }).click();
    await page.getByLabel("Search frames").fill("gemm");
    await page.keyboard.press("Enter");
    await eventually(async () => assertShows(await fact(page, "Change"), 500));

    await goTo(page, "Steps");
    await page.getByLabel("Baseline", { exact: true }).selectOption({ label: "new.json" });
    await assertTable(page, "Difference", gputapJson("diff", runs[1], runs[0]), CHANGES);
  });

test("the late rank is the comparison, though all steps take as long", async (t) => {
  const ranks = [0, 1, 2].map((rank) => {
    const work = [400, 3000, 300][rank];
    const kernelsOf = () => [
      ["gemm", work],
      ["ncclKernel_AllReduce", 3200 - work],
    ];
    return writeJob(`rank${rank}.json`, { rank, steps: 4, kernelsOf });
  });
  for (const site of [await serve(...ranks), savePage(...ranks)]) {
    const page = await open(t, site, "#/steps?by=ranks");
    await page.locator(".verdict a", { hasText: "gemm" }).waitFor();
    assert.equal(await page.getByLabel("Baseline", { exact: true }).inputValue(), "2");
    assert.equal(await page.getByLabel("Comparison", { exact: true }).inputValue(), "1");
  }
});

function writeSteps(name, losses, others = []) {
  const steps = losses.map((loss, step) => ({
    ...{ ph: "X", cat: "user_annotation", name: `ProfilerStep#${step}`, pid: 1, tid: 1 },
    ...{ ts: 1000 * step, dur: 1000, args: { loss } },
  }));
  return writeTrace(name, [...steps, ...others]);
}

test("a loss that is not finite is shown and marked, on an axis of several ticks", async (t) => {
  const page = await open(
    t,
    await serve(writeSteps("nan.json", [2.31, 2.31, "NaN", "Infinity"])),
    "#/steps",
  );
  await page.getByText("NaN in step 2, and not finite in 1 more").waitFor();
  const losses = (await rowsOf(page, "Steps")).map((row) => row.Loss);
  assert.deepEqual(losses, ["2.31", "2.31", "NaN", "∞"]);
  const ticks = await page.locator('[aria-label="Loss"] .grid text').allTextContents();
  assert.ok(+ticks[0] < 2.31 && 2.31 < +ticks.at(-1), ticks.join());
  await page.locator(".step-chart").press("End");
  await page.locator(".readout").getByText("∞").waitFor();
});

test("communication beside compute spans the bar, and is in the legend", async (t) => {
  const work = ["gemm", "ncclKernel_AllReduce"].flatMap((name, i) => {
    const args = { correlation: i + 1, device: 0, stream: 7 + i };
    return [
      {
        ph: "X",
        cat: "cuda_runtime",
        name: "cudaLaunchKernel",
        pid: 1,
        tid: 1,
        ts: 10 + i,
        dur: 1,
        args,
      },
      { ph: "X", cat: "kernel", name, pid: 0, tid: 7 + i, ts: 100 + 300 * i, dur: 400, args },
    ];
  });
  const page = await open(t, await serve(writeSteps("overlap.json", [1], work)), "#/steps");
  const box = (tone) => page.locator(`path[data-tone="${tone}"]`).boundingBox();
  assert.equal((await box("overlap")).width, (await box("compute")).width);
  assert.match(await page.locator(".readout").textContent(), /Overlapped100 µs/);
});
