// Driving the timeline page, and a small trace whose every event the tests know.
import assert from "node:assert/strict";
import { eventually, open } from "./harness.mjs";
import { writeTrace } from "./traces.mjs";

export const HOSTILE_NAME = '=<img src=x onerror=alert(1)>;"a",b';
export const RARE_US = 600_004;
export const LATE_US = 3_600_000_000;

export const span = (cat, name, ts, dur, args = {}, tid = 1, pid = 1) => ({
  ph: "X",
  cat,
  name,
  pid,
  tid,
  ts: 1e6 + ts,
  dur,
  args,
});
const kernel = (name, ts, dur, correlation, stream = 7) =>
  span(
    "kernel",
    name,
    ts,
    dur,
    { device: 0, stream, correlation, grid: [8, 1, 1], block: [64, 1, 1] },
    stream,
    0,
  );

/** A second's work: a stack with two overlapping kernels, and a busy stream with one odd kernel. */
export function smallTrace(name = "small.json", more = []) {
  const ticks = Array.from({ length: 5000 }, (_, i) =>
    kernel("tick", 550_000 + 20 * i + 10, 9, 1000 + i, 9),
  );
  return writeTrace(name, [
    span("user_annotation", "ProfilerStep#1", 0, 1_000_000),
    span("python_function", "train.py(7): forward", 100_000, 150_000),
    span("cpu_op", "aten::mm", 110_000, 80_000, {
      "Input Dims": [
        [32, 64],
        [64, 16],
      ],
    }),
    span("cuda_runtime", "cudaLaunchKernel", 120_000, 20_000, { correlation: 1 }),
    span("cuda_runtime", "cudaLaunchKernel", 160_000, 20_000, { correlation: 2 }),
    span("cpu_op", HOSTILE_NAME, 200_000, 40_000),
    kernel("first_gemm", 300_000, 100_000, 1),
    kernel("second_gemm", 380_000, 120_000, 2),
    kernel("odd_one", RARE_US, 0.05, 3, 9),
    ...ticks,
    { ph: "C", name: "queue", pid: 1, tid: 1, ts: 1e6, args: { value: 3 } },
    { ph: "C", name: "queue", pid: 1, tid: 1, ts: 1.5e6, args: { value: 12 } },
    ...more,
  ]);
}

/** The same, and an hour later two kernels of 3 ns with 2 ns between them. */
export const hourTrace = () =>
  smallTrace("hour.json", [
    kernel("late_a", LATE_US + 0.001, 0.003, 4),
    kernel("late_b", LATE_US + 0.006, 0.003, 5),
  ]);

/** Deep Python stacks over one kernel. */
export const deepTrace = () =>
  smallTrace(
    "deep.json",
    Array.from({ length: 120 }, (_, i) =>
      span("python_function", `deep.py(${i}): f${i}`, 700_000 + i, 200_000 - 2 * i),
    ),
  );

/** A trace for each of two hosts, with a marker. */
export const twoHosts = () =>
  [0, 1].map((rank) =>
    writeTrace(
      `host-${rank}.json`,
      [
        span("cpu_op", "aten::mm", 0, 1000),
        kernel("gemm", 100, 500, 1),
        { ph: "i", s: "t", name: `flag ${rank}`, pid: 1, tid: 1, ts: 1e6 + 700 },
      ],
      { host_name: `node-${rank}`, distributedInfo: { rank, world_size: 2 } },
    ),
  );

/** Two ranks whose steps begin at different times, with two deep threads each. */
export const deepRanks = () =>
  [0, 1].map((rank) =>
    writeTrace(
      `deep-${rank}.json`,
      [
        span("user_annotation", "ProfilerStep#1", 200 + 100 * rank, 500),
        span("user_annotation", "gloo:all_reduce", 0, 100),
        span("cpu_op", "aten::mm", 990, 10),
        ...[1, 2].flatMap((tid) =>
          Array.from({ length: 30 }, (_, i) =>
            span("cpu_op", `op${i}`, 900 + i, 80 - 2 * i, {}, tid),
          ),
        ),
      ],
      { distributedInfo: { rank, world_size: 2 } },
    ),
  );

/** Short kernels at an even pace, which fill half of the time. */
export const uniformTrace = () =>
  writeTrace(
    "uniform.json",
    Array.from({ length: 20_000 }, (_, i) => kernel("tick", 7 * i, 3.5, i + 1)),
  );

/** Many kernels of uneven lengths, which pack badly. */
export const crowdedTrace = () =>
  smallTrace(
    "crowded.json",
    Array.from({ length: 60_000 }, (_, i) => {
      // In the first half, every bucket has a rarer name than the crowd's.
      const name = i < 30_000 ? (i % 10 ? "crowd" : "stranger") : "throng";
      return kernel(name, 660_000 + 5 * i + Math.sin(i * i), 2 + Math.cos(i * i), 10_000 + i, 9);
    }),
  );

class TimelinePage {
  constructor(page) {
    this.page = page;
    this.canvas = page.getByRole("application");
    this.drawer = page.getByRole("region", { name: "Selection" });
    this.tracks = page.getByRole("list", { name: "Tracks" }).getByRole("listitem");
  }

  /** Waits for a frame with final tiles, and returns its view in microseconds. */
  async drawn() {
    const canvas = this.page.locator('.tl-canvas[aria-busy="false"]');
    const [from, to] = (await canvas.getAttribute("data-view")).split(" ").map((ns) => ns / 1000);
    return { from, to, length: to - from };
  }

  track = (text) => this.tracks.filter({ hasText: text }).first();

  labels = () => this.tracks.locator(".tl-label").allTextContents();

  /** The page's coordinates of a time, in a row of the track with that name. */
  async point(name, us, row = 0) {
    const view = await this.drawn();
    const [canvas, track] = [await this.canvas.boundingBox(), await this.track(name).boundingBox()];
    return [canvas.x + ((us - view.from) / view.length) * canvas.width, track.y + 10 + 17 * row];
  }

  async click(...place) {
    await this.page.mouse.click(...(await this.point(...place)));
  }

  async drag(from, to) {
    await this.page.mouse.move(...from);
    await this.page.mouse.down();
    await this.page.mouse.move(...to, { steps: 3 });
    await this.page.mouse.up();
  }

  /** Returns how far the tracks are then scrolled. A turn of the wheel takes effect later. */
  async wheelToBottom() {
    await this.canvas.hover();
    await this.page.mouse.wheel(0, 5000);
    return eventually(async () => {
      const [top, rest] = await this.page
        .locator(".tl-scroller")
        .evaluate((box) => [box.scrollTop, box.scrollHeight - box.clientHeight - box.scrollTop]);
      assert.ok(top > 0 && rest < 1, `scrolled by ${top}, with ${rest} to go`);
      return top;
    });
  }

  /** The colours of the canvas within `reach` pixels to either side, above any label. */
  async pixels(name, us, row = 0, reach = 0) {
    const [x, y] = await this.point(name, us, row);
    return this.coloursAt(x, y - 7, reach);
  }

  coloursAt(x, y, reach = 0) {
    const read = (canvas, [x, y, reach]) => {
      const box = canvas.getBoundingClientRect();
      const [left, top] = [x - box.x - reach, y - box.y].map((css) =>
        Math.floor(css * devicePixelRatio),
      );
      const copy = new OffscreenCanvas(2 * reach * devicePixelRatio + 1, 1).getContext("2d");
      copy.drawImage(canvas, -left, -top);
      const { data } = copy.getImageData(0, 0, copy.canvas.width, 1);
      return Array.from({ length: data.length / 4 }, (_, i) => [
        ...data.subarray(4 * i, 4 * i + 3),
      ]);
    };
    return this.canvas.evaluate(read, [x, y, reach]);
  }

  /** Whether a kernel is drawn there, in the light theme. */
  async isBlue(...place) {
    const [[red, , blue]] = await this.pixels(...place);
    return blue - red > 60;
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  selected(name) {
    return eventually(async () =>
      assert.equal(await this.drawer.getByRole("heading", { level: 2 }).textContent(), name),
    );
  }

  fact = (title) =>
    this.drawer
      .locator("dl > div")
      .filter({ has: this.page.getByText(title, { exact: true }) })
      .locator("dd");

  /** The cells of the area's table, once it is there. */
  async table() {
    const rows = this.drawer.locator("tbody tr[aria-rowindex]");
    await rows.first().waitFor();
    return rows.evaluateAll((all) =>
      all.map((row) => [...row.cells].map((cell) => cell.textContent)),
    );
  }

  async csv() {
    const download = this.page.waitForEvent("download");
    await this.drawer.getByRole("button", { name: "Download CSV" }).click();
    return (await (await (await download).createReadStream()).toArray()).join("");
  }
}

export async function openTimeline(t, site, query = "", options = {}) {
  const timeline = new TimelinePage(
    await open(t, site, `#/timeline${query && "?"}${query}`, options),
  );
  await timeline.drawn();
  return timeline;
}

export function assertNear(actual, expected, slack) {
  assert.ok(
    Math.abs(actual - expected) <= slack,
    `${actual} is not within ${slack} of ${expected}`,
  );
}
