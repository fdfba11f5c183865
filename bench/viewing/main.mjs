// How fast `gputap view` opens and moves through a large trace, and in how much memory.
// docs/measurements.md has the method. Exits with 1 if a target is missed.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DRAWN_TIMELINE, tour } from "./moves.mjs";
import { GPUTAP, ROOT, withSession } from "./session.mjs";

const USAGE =
  "usage: main.mjs [--millions 50] [--gigabytes 2] [--rounds 3] [--scale 1]; a size of 0 skips its part";
const DEFAULTS = { millions: 50, gigabytes: 2, rounds: 3, scale: 1 };
const JSON_BYTES_PER_STEP = 624_000;
const DEPTHS = [
  ["a second or more", 1e9, Infinity],
  ["milliseconds", 1e6, 1e9],
  ["less than a millisecond", 0, 1e6],
];

const run = (program, ...args) =>
  execFileSync(program, args.map(String), { encoding: "utf8", stdio: "pipe" });
const percentile = (values, part) =>
  values.toSorted((a, b) => a - b)[Math.ceil(part * values.length) - 1];

function secondsOf(work) {
  const start = performance.now();
  work();
  return (performance.now() - start) / 1000;
}

function judge(name, value, unit, target, [referenceName, reference]) {
  const figure = (number) => `${number.toFixed(unit === "s" ? 2 : 0)} ${unit}`;
  const verdict = `at most ${target}${value <= target ? "" : ": MISSED"}`;
  if (!(value <= target)) process.exitCode = 1;
  console.log(
    `  ${name.padEnd(42)}${figure(value).padStart(9)}  ${`(${verdict})`.padEnd(22)}` +
      `${(value / reference).toFixed(2).padStart(6)} x ${referenceName} (${figure(reference)})`,
  );
}

/** What each page has once it is complete. */
const PAGES = {
  overview: "main:has(table):not(:has([role=progressbar]))",
  timeline: DRAWN_TIMELINE,
};

async function firstView(session, trace, name) {
  const start = await session.view(trace, `#/${name}`);
  await session.browser.waitFor(PAGES[name]);
  return (performance.now() - start) / 1000;
}

async function measureTap(folder, { millions, rounds, scale }) {
  const trace = join(folder, "events.tap");
  const written = run(join(ROOT, "build/bench/format_bench"), trace, millions);
  const scan = ["a scan of its events", Number(/^read +(\S+) s/m.exec(written)[1])];
  const report = ["gputap report", Number(/^report .* (\S+) MB/m.exec(written)[1])];
  console.log(
    `${millions} million events over 8 ranks, ${(statSync(trace).size / 1e6).toFixed(0)} MB:`,
  );

  for (const name of Object.keys(PAGES)) {
    const times = [];
    for (let round = 0; round < rounds; round++)
      times.push(await withSession(scale, (session) => firstView(session, trace, name)));
    judge(`first view: ${name}, slowest of ${rounds}`, Math.max(...times), "s", 2, scan);
  }

  await withSession(scale, async (session) => {
    const blank = ["a blank page", await session.browserMemory()];
    let moves, floors;
    const peak = await session.browserPeak(async () => {
      await firstView(session, trace, "overview");
      await session.browser.evaluate(() => (location.hash = "#/timeline"));
      await session.browser.waitFor(PAGES.timeline);
      ({ moves, floors } = await tour(session.browser, rounds));
    });
    const floor = ["an empty request and a frame", percentile(floors, 0.95)];
    const groups = [
      ["all", () => true],
      ...["zoom", "pan", "jump"].map((name) => [name, ({ kind }) => kind === name]),
      ...DEPTHS.map(([name, low, high]) => [name, ({ length }) => length >= low && length < high]),
    ];
    for (const [name, isMember] of groups) {
      const times = moves.filter(isMember).map(({ ms }) => ms);
      if (times.length)
        judge(`p95 of ${times.length} moves: ${name}`, percentile(times, 0.95), "ms", 100, floor);
    }
    judge("browser, peak PSS", peak, "MB", 500, blank);
    judge("server, peak RSS", await session.serverPeak(), "MB", 1000, report);
  });
}

/** In the page: notes each percentage that a progress bar shows. */
function watchProgress() {
  window.percentages = new Set();
  new MutationObserver(() => {
    const shown = document.querySelector("[role=progressbar]")?.ariaValueNow;
    if (shown) window.percentages.add(shown);
  }).observe(document, { subtree: true, childList: true, attributeFilter: ["aria-valuenow"] });
}

async function measureJson(folder, { gigabytes, scale }) {
  const trace = join(folder, "trace.json");
  run(
    "python3",
    join(ROOT, "bench/synthetic_trace.py"),
    trace,
    Math.ceil((gigabytes * 1e9) / JSON_BYTES_PER_STEP),
  );
  run("sync", trace);
  console.log(`${(statSync(trace).size / 1e9).toFixed(2)} GB of JSON:`);
  const report = ["gputap report", secondsOf(() => run(GPUTAP, "report", trace))];

  for (const name of Object.keys(PAGES))
    await withSession(scale, async (session) => {
      await session.browser.send("Page.enable");
      await session.browser.send("Page.addScriptToEvaluateOnNewDocument", {
        source: `(${watchProgress})()`,
      });
      judge(`first view: ${name}`, await firstView(session, trace, name), "s", 30, report);
      const shown = await session.browser.evaluate(() => window.percentages.size);
      console.log(`    its progress showed ${shown} percentages${shown > 1 ? "" : ": MISSED"}`);
      if (shown <= 1) process.exitCode = 1;
    });
}

function readOptions() {
  const options = Object.fromEntries(
    Object.keys(DEFAULTS).map((name) => [name, { type: "string" }]),
  );
  try {
    const given = Object.entries(parseArgs({ options }).values).map(([name, text]) => [
      name,
      Number(text),
    ]);
    const all = { ...DEFAULTS, ...Object.fromEntries(given) };
    if (all.millions >= 0 && all.gigabytes >= 0 && all.rounds >= 1 && all.scale > 0) return all;
  } catch (error) {
    console.error(error.message);
  }
  console.error(USAGE);
  process.exit(2);
}

const options = readOptions();
run("cmake", "--build", join(ROOT, "build"), "--target", "gputap", "format_bench");
const folder = mkdtempSync(join(tmpdir(), "gputap-viewing-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
if (options.millions) await measureTap(folder, options);
if (options.gigabytes) await measureJson(folder, options);
