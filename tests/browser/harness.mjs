// Real Chromium against a real `gputap view`, or against a saved page.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { end, GPUTAP, gputap, lineOf, ROOT, scratch } from "./traces.mjs";

const { chromium } = createRequire(join(ROOT, "web/"))("playwright-core");

const PATIENCE_MS = 1000 * Number(process.env.GPUTAP_TEST_PATIENCE ?? 60);
const servers = [];
let browser;
let savedPages = 0;

after(async () => {
  await Promise.all(servers.map(end));
  await (await browser)?.close();
});

// The whole browser builds a window for each context, which doubles what a test costs.
const FIND_CHROMIUM = "command -v chromium-headless-shell || command -v chromium";

function launch() {
  const onPath = () => execFileSync("sh", ["-c", FIND_CHROMIUM], { encoding: "utf8" });
  return chromium.launch({
    executablePath: process.env.GPUTAP_TEST_CHROMIUM ?? onPath().trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/** Starts `gputap view ARGS`, which runs until `stop()` or the end of the test file. */
export async function serve(...args) {
  const server = spawn(GPUTAP, ["view", ...args, "--listen", "127.0.0.1:0"], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  servers.push(server);
  const [url] = /http:\S+/.exec(await lineOf(server.stdout, /http:/));
  return { url, stop: () => end(server) };
}

/** Writes `gputap report ARGS --html`. */
export function savePage(...args) {
  const path = scratch(`page-${++savedPages}.html`);
  gputap("report", ...args, "--html", path);
  return { url: pathToFileURL(path).href, path };
}

/**
 * Opens `hash` of a site from `serve` or `savePage`. The test `t` fails if the console shows an
 * error that `expectedErrors` does not match, or if a request goes anywhere else, which is
 * stopped. `prepare(page)` runs before loading. Other options are Playwright's, for the context.
 */
export async function open(t, site, hash = "", { expectedErrors, prepare, ...options } = {}) {
  const context = await (
    await (browser ??= launch())
  ).newContext({
    viewport: { width: 1440, height: 900 },
    reducedMotion: "reduce", // or every wait for an answer draws frames
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const problems = [];
  const report = (text) => expectedErrors?.test(text) || problems.push(text);
  const home = new URL(site.url);
  const isHome = (url) =>
    home.protocol === "file:" ? url.pathname === home.pathname : url.origin === home.origin;

  context.on("console", (message) => message.type() === "error" && report(message.text()));
  context.on("weberror", (error) => report(String(error.error().stack)));
  await context.route(
    (url) => !isHome(url),
    (route) => {
      problems.push(`a request left the page's home: ${route.request().url()}`);
      return route.abort();
    },
  );
  t.after(async () => {
    // A test's own route may be in the middle of a request.
    for (const page of context.pages()) await page.unrouteAll({ behavior: "ignoreErrors" });
    await context.close();
    assert.deepEqual(problems, []);
  });

  const page = await context.newPage();
  await prepare?.(page);
  await page.goto(site.url + hash);
  return page;
}

/** The parameters in the page's URL. */
export async function paramsOf(page) {
  const hash = await page.evaluate(() => location.hash);
  return Object.fromEntries(new URLSearchParams(hash.split("?")[1]));
}

/** Repeats a check until it passes, for what a page does a moment after an action. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  }
}
