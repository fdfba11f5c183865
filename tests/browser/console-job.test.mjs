// The console on a real gloo job, whose two nodes are namespaces with an agent each.
import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import {
  assertRows,
  button,
  field,
  link,
  openAs,
  rowWith,
  signIn,
  startConsole,
  startNodes,
} from "./console.mjs";
import { eventually, open, paramsOf } from "./harness.mjs";
import { brush, frameOf, mapOf } from "./history.mjs";
import { fact, goTo, panel, rowsOf } from "./reading.mjs";
import { gputapJson, scratch } from "./traces.mjs";

const JOB = "llama-7b";

describe("a job on two nodes", { skip: process.getuid() !== 0 && "needs root" }, () => {
  let site, tell, pids;
  before(async () => {
    site = await startConsole();
    tell = await startNodes(site, "--label", "pool=training");
    pids = await tell(`train ${JOB}`);
    await eventually(async () => assert.equal((await site.call("GET", "jobs")).length, 2));
  });

  async function chooseJob(page, form) {
    await goTo(page, form);
    await button(page, "Job prefix").click();
    await page.getByRole("combobox", { name: "Job prefix" }).fill("llama");
    await page.getByText(`On 2 nodes: ${JOB}`).waitFor();
  }

  async function diagnose(t, fault, rank, verdict) {
    const page = await openAs(t, site, site.tokens.admin);
    await tell(`${fault} ${JOB} ${rank}`);
    t.after(() => tell(`well ${JOB} ${rank}`));
    const conclusion = panel(page, "Conclusion");
    // On a crowded machine, a few seconds may hold too few steps for a verdict.
    await eventually(async () => {
      await page.goto(site.url);
      await chooseJob(page, "New diagnosis");
      await button(page, "Start").click();
      assert.equal(await conclusion.locator(".outcome").textContent(), verdict);
    });
    const culprits = conclusion.getByRole("list", { name: "Culprits", exact: true });
    assert.equal(await culprits.getByRole("listitem").count(), 1, await conclusion.innerText());
    const facts = ["Host", "Rank", "PID", "Line"].map((name) => fact(culprits, name));
    return { page, culprit: (await Promise.all(facts)).join(" ") };
  }

  test("a user signs in, profiles it, and reads one report of both nodes", async (t) => {
    const page = await open(t, site, "", { expectedErrors: /401/ });
    await signIn(page, "a-token-that-nobody-issued");
    await page.getByRole("alert").getByText(/token/).waitFor();
    await signIn(page, site.tokens.admin);
    await assertRows(
      page,
      "Nodes",
      ["Node", "Processes", "Running", "Labels"],
      ["north", "south"].map((name) => [name, "1", JOB, "pool=training"]),
    );
    await link(page, "south").click();
    await assertRows(page, "AI processes", ["PID", "Rank", "Job"], [[pids[1], "1", JOB]]);

    await chooseJob(page, "New profile");
    assert.equal(await field(page, "Duration (s)").inputValue(), "2");
    await button(page, "Start").click();
    await page.waitForURL(/\/records\//);
    const ranks = [
      ["0", "north", pids[0]],
      ["1", "south", pids[1]],
    ];
    await assertRows(page, "Processes", ["Rank", "Host", "PID"], ranks);

    // The nodes' monotonic clocks are ten days apart, and yet their steps coincide.
    await goTo(page, "SQL");
    await page.getByRole("textbox").fill(`
      select count(*) > 0 as coincide from events a, events b
      where a.kind = 'step' and b.kind = 'step' and a.rank = 0 and b.rank = 1
        and b.start_us between a.start_us and a.start_us + a.duration_us`);
    await page.keyboard.press("Control+Enter");
    await assertRows(page, "Result", ["coincide"], [["1"]]);

    await link(page, "← Records").click();
    await assertRows(
      page,
      "Records",
      ["Author", "Kind", "Target", "Parameters", "Status"],
      [["admin", "Profile", "job llama", "2 s · gpu, torch, pystack", "Completed"]],
    );
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      link(page, "Download").click(),
    ]);
    await download.saveAs(scratch("both.tap"));
    const { processes } = gputapJson("report", scratch("both.tap"));
    assert.deepEqual(
      processes.map(({ rank, host, pid }) => [`${rank}`, host, `${pid}`]),
      ranks,
    );
  });

  test("one process is profiled by steps, from its node's page", async (t) => {
    const page = await openAs(t, site, site.tokens.admin, "#/node?name=north");
    await link(page, `Profile PID ${pids[0]}`).click();
    await button(page, "By steps").click();
    assert.equal(await field(page, "Steps").inputValue(), "10");
    await field(page, "Steps").fill("4");
    await field(page, "Skip").fill("1");
    await button(page, "Start").click();
    await page.waitForURL(/\/records\//);
    await goTo(page, "Steps");
    await eventually(async () => assert.equal((await rowsOf(page, "Steps")).length, 4));
  });

  test("a planted hang is found by the job's prefix", async (t) => {
    const { page, culprit } = await diagnose(t, "hang", 1, "Hang");
    assert.match(
      culprit,
      RegExp(`^south 1 ${pids[1]} .*console_rank\\.py:\\d+ in wait_for_storage`),
    );
    const stacks = await panel(page, "Merged stacks").innerText();
    assert.match(stacks, /wait_for_storage/);
    assert.match(stacks, /backward/);
  });

  test("so is a slow node", async (t) => {
    const { page, culprit } = await diagnose(t, "slow", 0, "Slow");
    assert.match(culprit, RegExp(`^north 0 ${pids[0]} .*decode_images`));
    await link(page, "← Records").click();
    await rowWith(page, "Diagnosis").first().getByText("Slow", { exact: true }).waitFor();
  });

  test("a plan takes effect on both nodes, and the heat map is brushed", async (t) => {
    const page = await openAs(t, site, site.tokens.admin, "#/continuous");
    await link(page, "New configuration").click();
    await field(page, "Name").fill("usual");
    await button(page, "Save").click();
    await link(page, "New plan").click();
    await field(page, "Name").fill("training");
    await field(page, "Labels").fill("pool=training");
    await field(page, "Configuration").selectOption("usual");
    await button(page, "Apply").click();
    const effect = ["north", "south"].map((name) => [name, "Running"]);
    await assertRows(page, "Nodes of training", ["Node", "Status"], effect);

    await link(rowWith(page, "south"), "Heat map and flame graphs").click();
    await page.getByLabel("Process: rank 1").waitFor();
    const seconds = async () => Number(await mapOf(page, "CPU").getAttribute("width"));
    await eventually(async () => assert.ok((await seconds()) >= 5));
    const plantedUs = Date.now() * 1000;
    await tell(`slow ${JOB} 1`);
    const decoding = frameOf(page, "CPU", "decode_images");
    await decoding.waitFor();
    await tell(`end ${JOB}`);

    await brush(page, [0, 0], [2, 49]);
    await eventually(async () => assert.ok((await paramsOf(page)).range_to_us < plantedUs));
    await decoding.waitFor({ state: "detached" });
    await frameOf(page, "CPU", "learn").waitFor();
    await brush(page, [(await seconds()) - 1, 49], [4, 0]);
    await decoding.waitFor();
  });
});
