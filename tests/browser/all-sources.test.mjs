// Every page, served and saved, on `-t all` of a real torchrun job with two ranks. The host's GPUs
// are NVML's double.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { eventually, open, savePage, serve } from "./harness.mjs";
import { assertTable, goTo, panel } from "./reading.mjs";
import { openTimeline } from "./timeline.mjs";
import { CACHE, end, GPUTAP, gputapJson, lineOf, ROOT, scratch } from "./traces.mjs";

const trace = scratch("all.tap");
const ATTACH = `
import subprocess, sys
from fake_gpus import BUSY_GPU, FakeGpus
gpus = FakeGpus(["nvml"], *[BUSY_GPU] * 7, {**BUSY_GPU, "mhz": 700})
subprocess.run(sys.argv[1:], env=gpus.env, check=True)
`;

async function capture() {
  const torchrun =
    "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2";
  const job = spawn(
    join(CACHE, "torch-system/bin/python"),
    [...torchrun.split(" "), join(ROOT, "tests/workloads/distributed.py")],
    {
      stdio: ["ignore", "pipe", "ignore"],
      env: { ...process.env, CUDA_VISIBLE_DEVICES: "", GLOO_SOCKET_IFNAME: "lo" },
    },
  );
  try {
    await lineOf(job.stdout, /^rank \d+ \d+ 5 /);
    job.stdout.resume();
    const attach = [GPUTAP, "attach", job.pid, "-t", "all", "--steps", "10", "-o", trace];
    // Not synchronously: the job would stop once its output filled the pipe.
    return await promisify(execFile)(join(CACHE, "tools/bin/python"), ["-c", ATTACH, ...attach], {
      cwd: scratch(""),
      env: { ...process.env, PYTHONPATH: join(ROOT, "tests/e2e") },
    });
  } finally {
    await end(job);
  }
}

const { stdout: screen } = await capture();
const stats = (report) => gputapJson("stats", trace, "-r", report);
const { highlights } = gputapJson("report", trace);
const hasNet = stats("net").length > 0; // it takes root
const saved = savePage(trace);

test("the terminal sums up each source", () => {
  assert.deepEqual(
    highlights.map(({ source }) => source).filter((source) => source !== "rdma"),
    ["comm", "flops", "memory", "dcgm", ...(hasNet ? ["net"] : []), "cpu", "osrt"],
  );
  const count = stats("collectives").reduce((sum, kind) => sum + kind.count, 0);
  assert.match(screen, new RegExp(`collectives: ${count} in all; .* all_reduce of 68 B`));
  assert.match(screen, /dcgm: 8 GPUs, busy 90%; memory used up to 29.3 GiB\n/);
});

async function checkPages(t, site) {
  const page = await open(t, site);
  const also = panel(page, "Also recorded");
  await also.getByText("8 GPUs, busy 90%").waitFor();
  assert.equal(await also.locator("li").count(), highlights.length);

  await also.getByRole("link", { name: "Collectives" }).click();
  await assertTable(page, "Collectives", stats("collectives"), { Waiting: "wait_us" });
  if (hasNet) await assertTable(page, "TCP connections", stats("net"), { Local: "local" });

  await goTo(page, "System");
  await assertTable(page, "Threads", stats("threads"), { Running: "running_us" });
  const legend = (title) => page.locator("figure", { hasText: title }).locator(".legend");
  assert.match(await legend("SM clock").textContent(), /GPU 7 700 MHz/);

  const sights = {
    Kernels: page.getByRole("link", { name: "aten::addmm" }),
    Memory: page.locator("figure svg"),
    Steps: page.locator(".step-chart"),
    "Flame graph": page.locator('.frame[data-tone="operator"]'),
    SQL: page.getByText(site.path ? "gputap view TRACE" : "Events by kind"),
  };
  for (const [title, sight] of Object.entries(sights)) {
    await goTo(page, title);
    await sight.first().waitFor();
    assert.equal(await page.getByRole("alert").count(), 0);
  }
}

test("every page, served", async (t) => checkPages(t, await serve(trace)));

test("every page, saved", (t) => checkPages(t, saved));

test("the timeline has collectives above counters, and the host's counters apart", async (t) => {
  const timeline = await openTimeline(t, saved, "", { viewport: { width: 1440, height: 1600 } });
  const labels = await timeline.labels();
  const places = [/^rank 0/, /gloo/, /^CPU running/, /^rank 1/, /^GPU metrics/].map((pattern) =>
    labels.findIndex((label) => pattern.test(label)),
  );
  assert.ok(
    places.every((place, i) => place > (places[i - 1] ?? -1)),
    labels.join(),
  );
  const isOpen = (name) => timeline.track(name).locator(".tl-name").getAttribute("aria-expanded");
  assert.equal(await isOpen("CPU running"), "false");
  await timeline.page.getByPlaceholder("Filter tracks").fill("gpu 7 clock");
  await eventually(async () =>
    assert.deepEqual(await timeline.labels(), ["GPU metrics", "GPU 7: SM clock"]),
  );
  assert.match(await timeline.track("SM clock").textContent(), /700 MHz/);
});
