// The timeline under the keyboard and the mouse, and its URL.
import assert from "node:assert/strict";
import { before, test } from "node:test";
import { eventually, open, paramsOf, serve } from "./harness.mjs";
import {
  assertNear,
  deepRanks,
  deepTrace,
  HOSTILE_NAME,
  openTimeline,
  smallTrace,
  twoHosts,
} from "./timeline.mjs";
import { writeTrace } from "./traces.mjs";

const MIDDLE = "view_us=300000_500000";
let small;

before(async () => (small = await serve(smallTrace())));

/** The view once `input` has changed it, and the one before. */
async function viewAfter(timeline, input) {
  const before = await timeline.drawn();
  await input();
  await eventually(async () => assert.notDeepEqual(await timeline.drawn(), before));
  return [await timeline.drawn(), before];
}

const hasParams = (timeline, wanted) =>
  eventually(async () => {
    const params = await paramsOf(timeline.page);
    for (const [key, value] of Object.entries(wanted)) assert.equal(params[key], value, key);
  });

test("W, A, S and D move the view, for as long as they are held", async (t) => {
  const timeline = await openTimeline(t, small, MIDDLE);
  for (const [key, field, sign] of [
    ["w", "length", -1],
    ["d", "from", 1],
    ["a", "from", -1],
    ["s", "length", 1],
  ]) {
    const [after, before] = await viewAfter(timeline, () => timeline.press(key));
    assert.equal(Math.sign(after[field] - before[field]), sign, key);
  }
  await timeline.page.keyboard.down("w");
  await timeline.page.waitForFunction(() => {
    const [from, to] = document.querySelector(".tl-canvas").dataset.view.split(" ");
    return to - from < 10e6;
  });
  await timeline.page.keyboard.up("w");
  await timeline.press("0");
  assertNear((await timeline.drawn()).length, 1e6, 2e4);
});

test("the wheel, the trackpad and drags zoom and pan", async (t) => {
  const timeline = await openTimeline(t, small, MIDDLE);
  const { mouse, keyboard } = timeline.page;
  const { width } = await timeline.canvas.boundingBox();
  const [x, y] = (await timeline.point("stream 7", 350_000)).map(Math.round);
  const holding = (key, input) =>
    viewAfter(timeline, async () => {
      await mouse.move(x, y);
      if (key) await keyboard.down(key);
      await input();
      if (key) await keyboard.up(key);
    });

  const [zoomed] = await holding("Control", () => mouse.wheel(0, -100));
  assert.ok(zoomed.length < 150_000);
  assertNear((await timeline.point("stream 7", 350_000))[0], x, 2);

  const drag = () => timeline.drag([x, y], [x - 100, y]);
  for (const [key, input] of [
    [null, () => mouse.wheel(100, 0)],
    ["Alt", () => mouse.wheel(0, 100)],
    ["Alt", drag],
    ["Shift", drag],
  ]) {
    const [after, before] = await holding(key, input);
    assertNear(((after.from - before.from) / before.length) * width, 100, 1);
    assertNear(after.length, before.length, 0.001);
  }

  const strip = await timeline.page.getByRole("img", { name: "The whole recording" }).boundingBox();
  const along = (part) => [strip.x + part * strip.width, strip.y + 10];
  const [chosen] = await viewAfter(timeline, () => timeline.drag(along(0.8), along(0.9)));
  assertNear(chosen.from, 800_000, 6000);
  assertNear(chosen.to, 900_000, 6000);
});

test("a kernel shows its launch, stack and ncu command, and keys walk from it", async (t) => {
  const timeline = await openTimeline(t, small, "", {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const { page, drawer } = timeline;
  await page.mouse.move(...(await timeline.point("stream 7", 340_000)));
  assert.equal(await page.getByRole("tooltip").textContent(), "100 ms kernelfirst_gemm");
  await page.mouse.move(...(await timeline.point("queue", 700_000)));
  await page.getByRole("tooltip").getByText("12", { exact: true }).waitFor();

  await timeline.click("stream 7", 340_000);
  await drawer.getByRole("region", { name: "Python stack" }).getByText("forward").waitFor();
  assert.equal(await timeline.fact("grid").textContent(), "[8, 1, 1]");
  await drawer.getByText("[[32, 64], [64, 16]]").waitFor();
  await drawer.getByRole("button", { name: "Copy" }).click();
  await drawer.getByRole("button", { name: "Copied" }).waitFor();
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^ncu .*first_gemm/);

  await timeline.canvas.focus();
  await timeline.press("[", ".", "]");
  await timeline.selected("second_gemm");
  await timeline.press("[", ",", "ArrowUp");
  await timeline.selected("aten::mm");
  await timeline.press("f");
  const { from, to } = await timeline.drawn();
  assert.deepEqual([from, to], [100_000, 200_000]);

  await timeline.press("m");
  await hasParams(timeline, { from_us: "110000", to_us: "190000" });
  await timeline.press("Shift+M");
  await hasParams(timeline, { from_us: undefined, marks_us: "110000_190000" });
  await timeline.press("r");
  assert.deepEqual((await timeline.table()).at(-1).slice(0, 4), [
    "cudaLaunchKernel",
    "runtime",
    "2",
    "40.0 ms",
  ]);
  await timeline.press("q");
  await drawer.getByRole("table").waitFor({ state: "detached" });
  await timeline.press("Escape");
  await drawer.waitFor({ state: "detached" });
});

test("a dragged area gives a table that sorts and downloads, and names stay text", async (t) => {
  const timeline = await openTimeline(t, small);
  await timeline.drag(
    await timeline.point("stream 7", 105_000),
    await timeline.point("thread", 520_000, 1),
  );
  const names = async () => (await timeline.table()).map(([name]) => name);
  assert.deepEqual((await names()).slice(0, 4), [
    "forward",
    "second_gemm",
    "first_gemm",
    "aten::mm",
  ]);
  await timeline.drawer.getByRole("button", { name: "Name" }).click();
  await eventually(async () => assert.equal((await names())[0], HOSTILE_NAME));
  const csv = await timeline.csv();
  assert.ok(csv.includes("first_gemm,kernel,1,100000,100000,100000"), csv);
  assert.ok(csv.includes(`"'${HOSTILE_NAME.replaceAll('"', '""')}"`), csv);

  await timeline.click("thread", 220_000, 1);
  await timeline.selected(HOSTILE_NAME);
  assert.equal(await timeline.page.locator("img").count(), 0);
});

test("search counts, dims the rest and steps through the matches", async (t) => {
  const timeline = await openTimeline(t, small);
  await timeline.press("/");
  await timeline.page.keyboard.type("GEMM");
  await timeline.page.getByText("2 matches").waitFor();
  assert.equal(await timeline.isBlue("stream 7", 340_000), true);
  assert.equal(await timeline.isBlue("stream 9", 575_000), false);
  for (const [key, name] of [
    ["Enter", "first_gemm"],
    ["Enter", "second_gemm"],
    ["Enter", "first_gemm"],
    ["Shift+Enter", "second_gemm"],
  ]) {
    await timeline.press(key);
    await timeline.selected(name);
    await timeline.page.getByText(`${name === "first_gemm" ? 1 : 2} of 2 matches`).waitFor();
  }
  await viewAfter(timeline, () => timeline.press("w"));
  await hasParams(timeline, { search: "GEMM" });
  await timeline.page.getByRole("searchbox", { name: "Search events" }).fill("absent");
  await timeline.page.getByText("No match").waitFor();
});

test("the keyboard alone finds a track, selects in it, runs a command and lists the keys", async (t) => {
  const timeline = await openTimeline(t, small);
  const { page } = timeline;
  const pick = async (key, text) => {
    await timeline.press(key);
    await page.getByRole("combobox").waitFor();
    await page.keyboard.type(text);
    await timeline.press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
  };
  await pick("Control+p", "stream 7");
  await timeline.press("ArrowDown", "ArrowDown");
  await timeline.selected("second_gemm");
  await timeline.press("p");
  await pick("Control+Shift+P", "collapse all");
  await hasParams(timeline, { collapsed: "p0" });
  await timeline.press("?");
  await page.getByRole("dialog", { name: "Keys" }).getByText("Shift+M").waitFor();
  await timeline.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await timeline.selected("second_gemm");
});

test("the URL restores range, selection, search, filter, pins and collapsed tracks", async (t) => {
  const timeline = await openTimeline(t, small, MIDDLE);
  const { page } = timeline;
  // What is under the pointer stays in view, however long the key is down.
  await page.mouse.move(...(await timeline.point("stream 7", 450_000, 1)));
  await timeline.press("w");
  await timeline.click("stream 7", 450_000, 1);
  await timeline.selected("second_gemm");
  await timeline.track("queue").getByRole("button", { name: /^Pin/ }).click();
  await timeline.track("thread").getByRole("button", { expanded: true }).click();
  await page.getByRole("searchbox", { name: "Filter tracks" }).fill("stream 7, cpu");
  await page.getByRole("searchbox", { name: "Search events" }).fill("mm & more");
  await hasParams(timeline, { search: "mm & more" });
  const [view, labels] = [await timeline.drawn(), await timeline.labels()];
  assert.match(labels.join("|"), /^pid 1 · queue[^|]*\|pid 1\|[^|]*stream 7\|Thread 1$/);

  await page.reload();
  await timeline.selected("second_gemm");
  assertNear((await timeline.drawn()).from, view.from, 0.001);
  assertNear((await timeline.drawn()).to, view.to, 0.001);
  assert.deepEqual(await timeline.labels(), labels);
  await timeline.track("thread").getByRole("button", { expanded: false }).waitFor();
  assert.equal(
    await page.getByRole("searchbox", { name: "Search events" }).inputValue(),
    "mm & more",
  );

  await page.evaluate(() => (location.hash = "#/timeline?filter=nothing"));
  await page.getByText("No track matches “nothing”").waitFor();
  await page.evaluate(
    () =>
      (location.hash =
        "#/timeline?view_us=x_1e99&pins=99_x&event=1&lanes=-1&area_us=1_2&scroll=-5&from_us=&process=77"),
  );
  await timeline.track("stream 9").waitFor();
  assertNear((await timeline.drawn()).length, 1e6, 2e4);
});

test("hosts group their ranks, and a search opens what hides its match", async (t) => {
  const timeline = await openTimeline(t, await serve(...twoHosts()));
  const groups = async () =>
    (await timeline.labels()).filter((label) => /^(node|rank)/.test(label));
  assert.deepEqual(await groups(), ["node-0", "rank 0", "node-1", "rank 1"]);
  await timeline.page.getByRole("button", { name: "node-1" }).click();
  await eventually(async () => assert.deepEqual(await groups(), ["node-0", "rank 0", "node-1"]));
  await timeline.page.getByRole("searchbox", { name: "Search events" }).fill("flag 1");
  await timeline.press("Enter");
  await timeline.selected("flag 1");
  await timeline.page.getByRole("button", { name: "rank 1", expanded: true }).waitFor();
});

test("the main thread starts open, and a finding's link opens the others and is named", async (t) => {
  const timeline = await openTimeline(t, await serve(...deepRanks()));
  const { page } = timeline;
  const thread = (name, expanded) => page.getByRole("button", { name, expanded }).first().waitFor();
  await thread("Thread 1", true);
  await thread("Thread 2", false);

  const link = new URLSearchParams({ from_us: 900, to_us: 980, process: 1, finding: HOSTILE_NAME });
  await page.evaluate((hash) => (location.hash = hash), `#/timeline?${link}`);
  const finding = page.getByRole("complementary", { name: "Finding" });
  await finding.getByText(HOSTILE_NAME).waitFor();
  await thread("rank 1", true);
  await thread("Thread 1", true);
  await thread("Thread 2", true);
  await timeline.press("Escape");
  await finding.waitFor({ state: "detached" });
  await hasParams(timeline, { finding: undefined });
});

test("a reload keeps the scroll, with the details open or a search", async (t) => {
  const timeline = await openTimeline(t, await serve(deepTrace()));
  const { page } = timeline;
  const scrollTop = () => page.locator(".tl-scroller").evaluate((box) => box.scrollTop);
  for (const prepare of [
    () => {},
    () => page.getByRole("searchbox", { name: "Search events" }).fill("gemm"),
    () => timeline.click("stream 7", 340_000).then(() => timeline.selected("first_gemm")),
  ]) {
    await prepare();
    const scroll = await timeline.wheelToBottom();
    await timeline.track("queue").waitFor();
    await hasParams(timeline, { scroll: String(scroll) });
    await page.reload();
    await timeline.track("queue").waitFor();
    await eventually(async () => assert.equal(await scrollTop(), scroll));
  }
});

test("the ncu command breaks only between its flags", async (t) => {
  const timeline = await openTimeline(t, small, "search=first_gemm");
  const command = timeline.drawer.locator(".tl-command code");
  assert.match(await command.textContent(), /^ncu --set full .* kernel YOUR_COMMAND$/);
  const lines = await command.evaluate((code) => {
    code.style.maxWidth = "30ch";
    return [...code.children].map((span) => [span.textContent, span.getClientRects().length]);
  });
  assert.deepEqual(
    lines.filter(([text, count]) => count > 1 || text.includes("skip")),
    [["--launch-skip 0", 1]],
  );
});

test("a trace without events says so", async (t) => {
  const name = { ph: "M", name: "process_name", pid: 1, tid: 0, args: { name: "python3" } };
  const page = await open(t, await serve(writeTrace("empty.json", [name])), "#/timeline");
  await page.getByText("This trace has no events to draw").waitFor();
});
