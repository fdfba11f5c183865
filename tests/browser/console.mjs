// A real `gputap server`, its nodes, and using its pages.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { eventually, open } from "./harness.mjs";
import { rowsOf } from "./reading.mjs";
import { CACHE, end, GPUTAP, lineOf, ROOT, scratch } from "./traces.mjs";

const started = [];

after(async () => {
  for (const child of started.toReversed()) await end(child);
});

/** It runs until `stop()` or the end of the test file. */
export async function startConsole(...flags) {
  const folder = mkdtempSync(scratch("console-"));
  const tokens = { admin: randomUUID(), join: randomUUID() };
  for (const [role, token] of Object.entries(tokens)) {
    writeFileSync(join(folder, role), token, { mode: 0o600 });
    flags.push(`--${role}-token-file`, join(folder, role));
  }
  const server = spawn(
    GPUTAP,
    ["server", "--listen", "127.0.0.1:0", "--data", join(folder, "data"), ...flags],
    { stdio: ["ignore", "pipe", "ignore"] },
  );
  started.push(server);
  const [origin] = /http:\/\/[\d.:]+/.exec(await lineOf(server.stdout, /http:/));

  async function call(method, route, body, token = tokens.admin) {
    const response = await fetch(`${origin}/api/v1/${route}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: body instanceof Buffer ? body : JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${route}: ${text}`);
    return JSON.parse(text || "null");
  }
  return { url: `${origin}/`, origin, folder, tokens, call, stop: () => end(server) };
}

/** North and south of console_nodes.py. Returns a function that gives it an order. */
export async function startNodes(site, ...flags) {
  const nodes = spawn(
    join(CACHE, "tools/bin/python"),
    [join(ROOT, "tests/e2e/console_nodes.py"), site.origin, join(site.folder, "nodes"), ...flags],
    { stdio: ["pipe", "pipe", "inherit"], env: { ...process.env, GPUTAP_TOKEN: site.tokens.join } },
  );
  started.push(nodes);
  const answers = createInterface(nodes.stdout)[Symbol.asyncIterator]();
  assert.equal((await answers.next()).value, "ready");
  return async (order) => {
    nodes.stdin.write(`${order}\n`);
    const [word, ...pids] = String((await answers.next()).value).split(" ");
    assert.equal(word, "done");
    return pids;
  };
}

/** A node for which the test speaks, through the agents' routes. */
export async function joinAs(site, name, report = {}) {
  const token = randomUUID();
  await site.call("POST", "agent/join", { node: name, token }, site.tokens.join);
  const call = (method, route, body) => site.call(method, `agent/${route}`, body, token);
  await call("POST", "report", report);
  return call;
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const field = (scope, name) => scope.getByLabel(name, { exact: true });
export const rowWith = (page, text) => page.getByRole("row").filter({ hasText: text });

export async function signIn(page, token) {
  await field(page, "Token").fill(token);
  await button(page, "Sign in").click();
}

/** As `open`. The browser logs every refusal, and the test says which it expects. */
export async function openAs(t, site, token, hash = "", { refusals = [], ...options } = {}) {
  const expectedErrors = RegExp([401, ...refusals].map((code) => `\\b${code}\\b`).join("|"));
  const page = await open(t, site, hash, { expectedErrors, ...options });
  await signIn(page, token);
  await button(page, "Sign out").waitFor();
  return page;
}

/** Waits until these columns of a table hold the `expected` rows. */
export function assertRows(page, label, titles, expected) {
  return eventually(async () => {
    const rows = await rowsOf(page, label);
    assert.deepEqual(
      rows.map((row) => titles.map((title) => row[title].trim())),
      expected,
    );
  });
}
