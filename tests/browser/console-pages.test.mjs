// The console's pages on a real server. The tests speak for its nodes, so as to give them pods,
// faults and odd names.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  assertRows,
  button,
  field,
  joinAs,
  link,
  openAs,
  rowWith,
  startConsole,
} from "./console.mjs";
import { eventually } from "./harness.mjs";
import { writeJob } from "./jobs.mjs";
import { assertText, fact, goTo, panel, rowsOf } from "./reading.mjs";
import { gputap, gputapJson, scratch } from "./traces.mjs";

const MARKUP = '<img src=x onerror="alert(1)">';
const chromeTrace = writeJob("job.json", { rank: 0, steps: 3, kernelsOf: () => [["gemm", 500]] });
gputap("import", chromeTrace, "-o", scratch("job.tap"));

function running(...pods) {
  const places = pods.map((pod) => pod.split("/"));
  return {
    pods: places.map(([namespace, name]) => ({ namespace, name, phase: "Running" })),
    processes: places.map(([namespace, pod], i) => ({ pid: 100 + i, namespace, pod })),
  };
}

async function startFleet() {
  const site = await startConsole("--lease", "10m");
  const agents = {
    east: await joinAs(site, "east", running("vision/resnet-0", "speech/whisper-0")),
    west: await joinAs(site, "west", running("vision/resnet-1")),
  };
  const tokenOf = async (role, namespaces) =>
    (await site.call("POST", "tokens", { name: role, role, namespaces })).token;
  return { site, agents, tokenOf };
}

const taskOf = async (agent) => (await agent("GET", "tasks?wait=60")).tasks[0];

async function complete(agent, reason) {
  const { id } = await taskOf(agent);
  await agent("PUT", `tasks/${id}/parts/0`, readFileSync(scratch("job.tap")));
  await agent("POST", `tasks/${id}/result`, { status: "completed", parts: 1, reason });
}

const fail = async (agent, reason) =>
  agent("POST", `tasks/${(await taskOf(agent)).id}/result`, { status: "failed", reason });

const assertStatus = (page, status) =>
  assertText(panel(page, "Record").getByRole("status"), status);
const tabsOf = (page) => page.getByRole("navigation").getByRole("link").allTextContents();

test("a record keeps one node's data if another fails, and is rerun, cancelled, deleted", async (t) => {
  const { site, agents, tokenOf } = await startFleet();
  const page = await openAs(t, site, await tokenOf("operator"), "#/profile");
  await button(page, "Start").click();
  await page.getByRole("alert").getByText("There is no target").waitFor();
  await button(page, "Pods").click();
  for (const pod of [/resnet-0/, /resnet-1/]) await page.getByLabel(pod).check();
  await field(page, "Process names").fill("python, torchrun");
  await page.getByLabel(/^pystack/).uncheck();
  await page.getByLabel(/^memory/).check();
  await page.getByLabel(/^cpu_samples/).check();
  await button(page, "By steps").click();
  await field(page, "Entry module").fill("serve");
  await field(page, "Entry function").fill("Engine.generate");
  await button(page, "Start").click();
  await assertStatus(page, "Collecting");
  const { target, sources, steps, entry_module, entry_function } = (await taskOf(agents.west)).spec;
  assert.deepEqual(
    [target.pods, target.names, sources, steps, entry_module, entry_function],
    [
      ["vision/resnet-1"],
      ["python", "torchrun"],
      ["gpu", "torch", "memory", "cpu_samples"],
      10,
      "serve",
      "Engine.generate",
    ],
  );

  await complete(agents.east, "only 3 of 10 steps came");
  await fail(agents.west, "the disk is full");
  await page.getByText("1 of 2 nodes gave no data.").waitFor();
  await page.getByRole("note").getByText("west: The disk is full.").waitFor();
  await page.getByRole("note").getByText("east: Only 3 of 10 steps came.").waitFor();
  await goTo(page, "Kernels");
  await page.getByText("gemm").first().waitFor();

  await link(page, "← Records").click();
  await button(page, "Rerun").click();
  await fail(agents.east, "no process matches");
  await fail(agents.west, "the disk is full");
  await assertStatus(page, "Collection failed");
  await panel(page, "Nodes that failed").getByText("No process matches.").waitFor();
  await button(page, "Rerun").click();
  await button(page, "Cancel").click();
  await assertStatus(page, "Cancelled");

  await goTo(page, "Records");
  const assertStatuses = (...all) =>
    assertRows(
      page,
      "Records",
      ["Status"],
      all.map((status) => [status]),
    );
  await assertStatuses("Cancelled", "Collection failed", "Completed");
  await button(rowWith(page, "Completed"), "Delete").click();
  await button(page, "Keep it").click();
  await button(rowWith(page, "Cancelled"), "Delete").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await assertStatuses("Collection failed", "Completed");
  await field(page, "Status").selectOption("completed");
  await assertStatuses("Completed");
});

test("an uploaded trace gets a report and comes back, and another file gets a reason", async (t) => {
  const site = await startConsole();
  const page = await openAs(t, site, site.tokens.admin, "#/records");
  const upload = (name, buffer) =>
    page.locator("input[type=file]").setInputFiles({ name, buffer, mimeType: "text/plain" });
  const inTwoParts = Buffer.concat([
    Buffer.from("{"),
    Buffer.alloc(4 << 20, " "),
    readFileSync(chromeTrace).subarray(1),
  ]);
  await upload(`${MARKUP}.json`, inTwoParts);
  await page.waitForURL(/\/records\//);
  await goTo(page, "Steps");
  await eventually(async () => assert.equal((await rowsOf(page, "Steps")).length, 3));

  await link(page, "← Records").click();
  await assertRows(page, "Records", ["Kind", "Target"], [["Upload", `${MARKUP}.json`]]);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    link(page, "Download").click(),
  ]);
  const [kernel] = gputapJson("stats", await download.path(), "-r", "kernels");
  assert.deepEqual([kernel.name, kernel.total_us], ["gemm", 1500]);

  await upload("notes.txt", Buffer.from("This is no trace."));
  await assertStatus(page, "Collection failed");
  await panel(page, "Record")
    .getByText(/not a trace/)
    .waitFor();
});

test("a viewer is offered no change, and a namespace's operator sees only its own", async (t) => {
  const { site, tokenOf } = await startFleet();
  const profile = (job) => site.call("POST", "records", { kind: "profile", target: { job } });
  const ofVision = await profile("resnet");
  await profile("whisper");

  const viewer = await openAs(t, site, await tokenOf("viewer"));
  await assertRows(viewer, "Nodes", ["Node"], [["east"], ["west"]]);
  assert.deepEqual(await tabsOf(viewer), ["Nodes", "Records", "Continuous profiling"]);
  await goTo(viewer, "Records");
  const both = ["job whisper", "job resnet"].map((target) => [target, ""]);
  await assertRows(viewer, "Records", ["Target", "Actions"], both);
  await viewer.goto(`${site.url}#/profile`);
  await viewer.getByText("Your token does not allow this").waitFor();

  const page = await openAs(t, site, await tokenOf("operator", ["speech"]), "", {
    refusals: [404],
  });
  await assertRows(page, "Nodes", ["Node", "Running"], [["east", "whisper-0"]]);
  assert.deepEqual(await tabsOf(page), ["Nodes", "New profile", "New diagnosis", "Records"]);
  await link(page, "east").click();
  await assertRows(page, "Pods", ["Pod"], [["whisper-0"]]);
  await link(page, "Diagnose whisper-0").click();
  await button(page, "Start").click();
  await assertStatus(page, "Collecting");
  await goTo(page, "Records");
  await assertRows(page, "Records", ["Target"], [["pod speech/whisper-0"], ["job whisper"]]);
  await page.goto(`${site.url}records/${ofVision.id}/`);
  await page.getByRole("alert").getByText("There is no record").waitFor();
});

test("what a node says stays text, and a stall shows how its pods ended", async (t) => {
  const site = await startConsole("--lease", "10m");
  const now = Date.now() * 1000;
  const place = { namespace: "vision", pod: "resnet-0" };
  const agent = await joinAs(site, "odd", {
    health: "fault",
    reasons: [MARKUP],
    labels: { rack: MARKUP },
    gpus: [{ index: 0, name: MARKUP }],
    processes: [{ pid: 7, command: MARKUP, job: MARKUP, container: MARKUP, ...place }],
    pods: [{ namespace: "vision", name: "resnet-0", exit_reason: MARKUP, exit_us: now }],
  });
  const page = await openAs(t, site, site.tokens.admin);
  const shown = ["Fault", MARKUP, `1 × ${MARKUP}`, `rack=${MARKUP}`];
  await assertRows(page, "Nodes", ["Health", "Reason", "GPUs", "Labels"], [shown]);
  await link(page, "odd").click();
  await assertRows(page, "AI processes", ["Command", "Job", "Container"], [Array(3).fill(MARKUP)]);

  await agent("POST", "stalls", {
    ...{ incident: "first", time_us: now, end_us: now, title: MARKUP, location: MARKUP },
    ...{ pids: [7], pods: ["vision/resnet-0"] },
    job: { name: MARKUP, namespace: "vision", reach: "name" },
  });
  await fail(agent, MARKUP);
  const [{ id }] = await site.call("GET", "records");
  await goTo(page, "Records");
  await link(page, id).click();
  await assertRows(page, "Pods that ended", ["Pod", "Exit reason"], [["resnet-0", MARKUP]]);
  assert.equal(await panel(page, "Stall").locator("code").textContent(), MARKUP);
  assert.equal(
    await fact(panel(page, "Record"), "Target"),
    `stalled job ${MARKUP} · namespace vision`,
  );
  assert.equal(await page.locator("img").count(), 0);
});

test("an admin joins a node, labels it into a plan, and revokes a token in use", async (t) => {
  const site = await startConsole("--lease", "10m");
  const page = await openAs(t, site, site.tokens.admin, "", { refusals: [409] });
  async function createToken(name) {
    await field(page, "Name").fill(name);
    await button(page, "Create").click();
    const secret = await page.locator(".copyable code").first().textContent();
    await button(page, "Done").click();
    return secret;
  }
  await link(page, "Create one, and get the command").click();
  await joinAs({ ...site, tokens: { join: await createToken("rack-7") } }, "east");

  await site.call("POST", "configs", { name: "usual" });
  await site.call("POST", "plans", { name: "all", config: "usual", all_nodes: true });
  await site.call("POST", "plans", { name: "pool", config: "usual", labels: { pool: "a" } });
  await goTo(page, "Nodes");
  await link(page, "east").click();
  await button(page, "Edit labels").click();
  await field(page, "Labels").fill("pool=a");
  await button(page, "Save").click();
  await page.getByText("pool=a").waitFor();
  await goTo(page, "Continuous profiling");
  await link(panel(page, "Plan all"), "Edit").click();
  await button(page, "Apply").click();
  await assertRows(page, "Nodes of pool", ["Node", "Status"], [["east", "Pending"]]);
  await assertRows(page, "Nodes of all", ["Node", "Status"], [["east", "Overridden"]]);
  await button(panel(page, "Configurations"), "Delete").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByRole("alert").getByText("uses this configuration").waitFor();
  await button(page, "Keep it").click();

  await goTo(page, "Tokens");
  await button(page, "New token").click();
  const guest = await openAs(t, site, await createToken("guest"));
  await button(rowWith(page, "guest"), "Revoke").click();
  await button(page.getByRole("dialog"), "Revoke").click();
  await rowWith(page, "guest").getByText("Revoked").waitFor();
  // Not by a click: a poll may have been refused already, and its dialog covers the tabs.
  await guest.goto(`${site.url}#/records`);
  await button(guest, "Sign in again").click();
  await field(guest, "Token").waitFor();
  await goTo(page, "Audit log");
  await rowWith(page, "token.revoke").waitFor();

  await button(page, "Sign out").click();
  await field(page, "Token").waitFor();
  await page.goto(site.url);
  await field(page, "Token").waitFor();
});

test("a list stays on show, and says so, while the server is away", async (t) => {
  const { site } = await startFleet();
  const page = await openAs(t, site, site.tokens.admin, "", { refusals: ["ERR_\\w+"] });
  await assertRows(page, "Nodes", ["Node"], [["east"], ["west"]]);
  await site.stop();
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await page.getByRole("alert").getByText("This is as last read").waitFor();
  await assertRows(page, "Nodes", ["Node"], [["east"], ["west"]]);
});
