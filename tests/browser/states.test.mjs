// Hostile names, and what the pages say when something is missing or goes wrong.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { open, savePage, serve } from "./harness.mjs";
import { writeJob } from "./jobs.mjs";
import { assertText, downloadCsv, goTo, rowsOf } from "./reading.mjs";
import { writeTrace } from "./traces.mjs";

const HOSTILE = `=1+1</script><img src=x onerror="document.title='run'"><u>&amp;`;
const hostile = writeJob("<u>job.json", {
  steps: 3,
  kernelsOf: (step) => [[HOSTILE, 1000 + 2000 * step]],
  functionName: HOSTILE,
  operator: HOSTILE,
});
const bare = writeTrace("bare.json", [
  {
    ph: "X",
    cat: "kernel",
    name: "mystery",
    pid: 0,
    tid: 7,
    ts: 1000,
    dur: 5,
    args: { device: 0, stream: 7 },
  },
]);

for (const [where, makeSite] of Object.entries({ served: serve, saved: savePage }))
  test(`names stay text in a ${where} page`, async (t) => {
    const site = await makeSite(hostile);
    const page = await open(t, site);
    const views = [
      "overview",
      "steps",
      "flame?measure=gpu&frame=1",
      "kernels?table=ops",
      "kernels?table=python",
      "kernels?row=0",
    ];
    if (where === "served") views.unshift("sql?sql=SELECT+name+FROM+kernels");
    for (const view of views) {
      await page.goto(`${site.url}#/${view}`);
      await page.getByText(HOSTILE).first().waitFor();
      assert.equal(await page.locator("body img, body u").count(), 0);
      assert.match(await page.title(), /<u>job.json · gputap$/);
    }
    await assertText(page.locator(".full-name"), HOSTILE);
    assert.match((await downloadCsv(page)).split("\n")[1], /^"'=1\+1/);
  });

test("a trace with only a kernel says what it lacks", async (t) => {
  const site = await serve(bare);
  const page = await open(t, site, "#/steps");
  await page.getByText("No steps in this trace").waitFor();
  await goTo(page, "Flame graph");
  await page.getByText("No Python calls in this trace").waitFor();
  await page.getByText("with_stack=True").waitFor();
  await goTo(page, "Kernels");
  assert.equal((await rowsOf(page, "Kernels"))[0]["Tensor Cores"], undefined);
  await assertText(page.locator('.tensor-cores li:has-text("other") b'), "unknown");
  await page.goto(`${site.url}#/kernels?table=x&sort=x&row=-7&search=zebra`);
  await page.getByText("Nothing matches").waitFor();
  await page.goto(`${site.url}#/nowhere`);
  await page.getByText("There is no such page").waitFor();
});

test("an import shows its progress, and then the page or the reason", async (t) => {
  // A real import of this trace is over before a browser starts.
  let change = { state: "loading", progress: 0.42 };
  const prepare = (page) =>
    page.route("**/status", async (route) =>
      route.fulfill({ json: { ...(await (await route.fetch()).json()), ...change } }),
    );
  const page = await open(t, await serve(bare), "", { prepare });
  await page.locator('[role="progressbar"][aria-valuenow="42"]').waitFor();
  change = {};
  await page.getByText("Costliest kernels").waitFor();
  change = { state: "failed", message: "the file is not a trace" };
  await page.reload();
  assert.match(await page.getByRole("alert").textContent(), /The file is not a trace/);
});

test("a wrong token and a lost server are explained", async (t) => {
  const site = await serve(bare);
  const wrong = { url: site.url.replace(/token=.*/, "token=wrong") };
  const page = await open(t, wrong, "", { expectedErrors: /status of 401|net::ERR_/ });
  await page.getByText("open the whole URL that 'gputap view' printed").waitFor();
  // As for a page that was left open while the server was started again.
  await page.route(
    "**/status",
    (route) => route.continue({ headers: { Authorization: "Bearer old" } }),
    { times: 1 },
  );
  await page.goto(site.url);
  await assertText(page.getByRole("alert").locator("h2"), "The token is missing or wrong");
  await page.reload();
  await page.getByText("mystery").waitFor();
  await site.stop();
  await goTo(page, "Steps");
  await page.getByText("Try again").click();
  await assertText(page.getByRole("alert").locator("h2"), "The server does not answer");
});

test("a saved page names the command for what it lacks, and knows when it is cut", async (t) => {
  const site = savePage(hostile);
  const page = await open(t, site, "#/steps?baseline=0&comparison=77");
  await page.getByText("gputap view TRACE").waitFor();
  const html = readFileSync(site.path, "utf8");
  writeFileSync(site.path, html.replace(/(type="application\/gzip">.{400}).*?</s, "$1<"));
  await page.reload();
  await page.getByText("This file is damaged or cut short").waitFor();
});
