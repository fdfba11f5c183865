// The Memory page's heap and resident memory, and sampled stacks, from a real program.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, open, savePage } from "./harness.mjs";
import { goTo, panel, rowsOf } from "./reading.mjs";
import { CACHE, gputap, scratch } from "./traces.mjs";

const JOB = `import time
def spike():
    block = bytearray(48 << 20)
    time.sleep(3)  # for samplers that get a core late
def leak():
    return bytearray(16 << 20)
kept = leak()
spike()
time.sleep(0.1)
`;

test("heap and resident memory share a chart, above the stacks", async (t) => {
  writeFileSync(scratch("job.py"), JOB);
  const sources = ["--heap-memory-usage", "--host-memory-sampling", "--python-sampling"];
  const command = [join(CACHE, "python-3.12/bin/python"), "-I", "-S", scratch("job.py")];
  gputap("profile", ...sources, "-o", scratch("heap.tap"), ...command);
  const page = await open(t, savePage(scratch("heap.tap")), "#/overview");
  await panel(page, "Also recorded").getByText("Host memory").click();

  const chart = panel(page, "Host memory over time");
  await eventually(async () =>
    assert.match(
      await chart.locator(".legend").textContent(),
      /^PeakHeap 6[4-9]\.\d MiB\s*Resident [\d.]+ MiB$/,
    ),
  );
  assert.equal(await chart.locator("svg").count(), 1);
  assert.equal(await chart.locator("polyline").count(), 2);
  await eventually(async () => {
    const [first, second] = await rowsOf(page, "Heap stacks");
    assert.match(first.Where, /^job\.py:3 in spike/);
    assert.deepEqual([first["At the peak"], first["At the end"]], ["48.0 MiB", "0 B"]);
    assert.equal(second["At the peak"], "16.0 MiB");
  });
  await page.getByText("job.py:6 in leak").first().click();
  await eventually(async () =>
    assert.match(
      await page.getByLabel("Stack that allocates").textContent(),
      /job\.py:6 in leak\n.*job\.py:7 in <module>/,
    ),
  );

  await goTo(page, "Flame graph");
  await page.getByText("From samples of Python's threads").waitFor();
});
