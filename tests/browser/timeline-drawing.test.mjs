// What the timeline's canvas shows, read from its pixels, and how it gets its tiles.
import assert from "node:assert/strict";
import { before, test } from "node:test";
import { eventually, open, serve } from "./harness.mjs";
import {
  assertNear,
  deepRanks,
  deepTrace,
  hourTrace,
  LATE_US,
  openTimeline,
  RARE_US,
  smallTrace,
  uniformTrace,
} from "./timeline.mjs";

const darkness = ([red, green, blue]) => 765 - red - green - blue;
let small;

before(async () => (small = await serve(smallTrace())));

test("overlapping kernels are both drawn, in rows of their own", async (t) => {
  const timeline = await openTimeline(t, small);
  const drawnAt = async (us) => [
    await timeline.isBlue("stream 7", us, 0),
    await timeline.isBlue("stream 7", us, 1),
  ];
  assert.deepEqual(await drawnAt(295_000), [false, false]);
  assert.deepEqual(await drawnAt(340_000), [true, false]);
  assert.deepEqual(await drawnAt(390_000), [true, true]);
  assert.deepEqual(await drawnAt(450_000), [false, true]);
  assert.deepEqual(await drawnAt(505_000), [false, false]);
});

for (const deviceScaleFactor of [1, 2])
  test(`a rare kernel of 50 ns stands out in a second, at scale ${deviceScaleFactor}`, async (t) => {
    const timeline = await openTimeline(t, small, "", { deviceScaleFactor });
    const darkest = async (us, reach) =>
      Math.max(...(await timeline.pixels("stream 9", us, 0, reach)).map(darkness));
    const usual = await darkest(575_000, 20);
    assert.ok(usual > 100, "the usual kernels are drawn");
    assert.ok((await darkest(RARE_US, 3)) > usual + 100);
    const { width } = await timeline.canvas.boundingBox();
    assert.equal(
      await timeline.canvas.evaluate((canvas) => canvas.width),
      width * deviceScaleFactor,
    );

    await timeline.click("stream 9", RARE_US);
    await timeline.selected("odd_one");
  });

test("nanoseconds are exact an hour into a trace", async (t) => {
  const view = `view_us=${LATE_US - 0.002}_${LATE_US + 0.012}`;
  const timeline = await openTimeline(t, await serve(hourTrace()), view);
  const drawn = [];
  for (const ns of [0.9, 1.1, 3.9, 4.1, 5.9, 6.1, 8.9, 9.1])
    drawn.push(await timeline.isBlue("stream 7", LATE_US + ns / 1000));
  assert.deepEqual(drawn, [false, true, true, false, false, true, true, false]);

  await timeline.click("stream 7", LATE_US + 0.007);
  await timeline.selected("late_b");
  assert.equal(await timeline.fact("Duration").textContent(), "3 ns");
  assert.equal((await timeline.fact("Start").textContent()).replace(/\s/g, ""), "3600.000000006s");
});

test("streams stay in sight at the bottom of a deep stack", async (t) => {
  const timeline = await openTimeline(t, await serve(deepTrace()));
  await timeline.wheelToBottom();
  await timeline.track("queue").waitFor();
  assert.equal(await timeline.isBlue("stream 7", 340_000), true);
});

test("an arrow leads from the launch to the selected kernel", async (t) => {
  const timeline = await openTimeline(t, small, "arrows=selected");
  // The other stream has no events there, and lies between the launch and its kernel.
  const darkestBetween = async () =>
    Math.max(...(await timeline.pixels("stream 9", 210_000, 0.4, 90)).map(darkness));
  assert.ok((await darkestBetween()) < 100);
  await timeline.click("stream 7", 340_000);
  await eventually(async () => assert.ok((await darkestBetween()) > 300));
});

test("coarse tiles stand in for slow ones, and requests for a view that was left are cancelled", async (t) => {
  const timeline = await openTimeline(t, small);
  const { page } = timeline;
  const [x, y] = await timeline.point("stream 9", 575_000);
  const held = [];
  const cancelled = new Set();
  await page.route(/timeline\/tiles/, (route) => held.push(route));
  page.on("requestfailed", (request) => cancelled.add(request));

  await page.evaluate(() => (location.hash = "#/timeline?view_us=570000_580000"));
  await page.locator('[data-view="570000000 580000000"][aria-busy="true"]').waitFor();
  const [[red, , blue]] = await timeline.coloursAt(x, y - 7);
  assert.ok(blue - red > 60, "the stream is drawn meanwhile");
  const stale = await eventually(() => (assert.ok(held.length), held.splice(0)));

  await page.evaluate(() => (location.hash = "#/timeline?view_us=590000_590100"));
  await eventually(() => assert.ok(stale.every((route) => cancelled.has(route.request()))));
});

test("only the lanes in sight are requested", async (t) => {
  const lanes = new Set();
  const note = (request) =>
    new URL(request.url()).searchParams
      .get("lanes")
      ?.split(",")
      .forEach((id) => lanes.add(id));
  await openTimeline(t, small, "filter=stream+7", { prepare: (page) => page.on("request", note) });
  // The step, the stream, and for the overview strip the other stream and the thread. Not the counter.
  assert.equal(lanes.size, 4);
});

test("the dark theme redraws the canvas", async (t) => {
  const timeline = await openTimeline(t, small);
  const background = async () => darkness((await timeline.pixels("stream 7", 50_000))[0]);
  assertNear(await background(), 0, 30);
  await timeline.page.getByRole("button", { name: "Switch to the dark theme" }).click();
  await eventually(async () => assertNear(await background(), 765, 120));
});

test("a lost connection is explained, and can be retried", async (t) => {
  const prepare = (page) => page.route(/timeline\/tiles/, (route) => route.abort());
  const page = await open(t, small, "#/timeline", { prepare, expectedErrors: /ERR_FAILED/ });
  await page.getByRole("alert").getByText("The server does not answer").waitFor();
  await page.unrouteAll({ behavior: "wait" });
  await eventually(async () => {
    for (const button of await page.getByRole("button", { name: "Try again" }).all())
      await button.click();
    assert.equal(await page.getByRole("application").getAttribute("aria-busy"), "false");
  });
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("gaps narrower than a pixel are not drawn", async (t) => {
  const site = await serve(uniformTrace());
  for (const reach of [60_000, 23_000, 9000, 3500]) {
    const timeline = await openTimeline(t, site, `view_us=${70_000 - reach}_${70_000 + reach}`);
    const colours = await timeline.pixels("stream 7", 70_000, 0, 500);
    assert.equal(colours.filter(([red, , blue]) => blue - red < 30).length, 0, `within ${reach}`);
  }
});

test("each rank has lines at both ends of its own steps, and Gloo's colour", async (t) => {
  const timeline = await openTimeline(t, await serve(...deepRanks()), "filter=thread&collapsed=p0");
  const lines = async (track) => {
    const found = [];
    for (const us of [200, 300, 700, 800]) {
      const colours = await timeline.pixels(track, us, 0.5, 2);
      if (Math.max(...colours.map(darkness)) > 120) found.push(us);
    }
    return found;
  };
  assert.deepEqual(await lines("rank 0"), [200, 700]);
  assert.deepEqual(await lines("Thread 1"), [300, 800]);

  await timeline.click("Thread 1", 50);
  await timeline.selected("gloo:all_reduce");
  const swatch = timeline.drawer.locator("h2 .tl-swatch");
  assert.match(await swatch.getAttribute("style"), /--communication/);
});
