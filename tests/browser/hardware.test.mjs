// The panels of the sources dcgm and rdma, on a double of NVML and a made-up sysfs.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { open, savePage } from "./harness.mjs";
import { end, GPUTAP, lineOf, ROOT, scratch } from "./traces.mjs";

const GPU = { uuid: "GPU-1", name: "Fake <H100>", utilization: 90, watts: 400, reasons: 0x40 };
const PORT = { state: "4: ACTIVE", rate: "400 Gb/sec", "counters/port_xmit_data": 0 };
// Sends 1 GiB at a time, and leaves a whole number in the file at every moment.
const SENDER = `echo ready; n=0; while sleep 0.05; do
  echo $((n += 268435456)) > draft; mv draft class/infiniband/mlx5_0/ports/1/counters/port_xmit_data
done`;

function write(folder, files) {
  for (const [name, value] of Object.entries(files)) {
    mkdirSync(dirname(scratch(join(folder, name))), { recursive: true });
    writeFileSync(scratch(join(folder, name)), String(value));
  }
}

async function record() {
  write("gpus/0", GPU);
  write("class/infiniband/mlx5_0/ports/1", PORT);
  const cwd = scratch(".");
  const job = spawn("bash", ["-c", SENDER], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  await lineOf(job.stdout, /ready/);
  const env = {
    ...process.env,
    GPUTAP_DCGM: "off",
    FAKE_GPUS: scratch("gpus"),
    LD_LIBRARY_PATH: join(ROOT, "build/tests/meters/nvml"),
  };
  const attach = `"$0" attach ${job.pid} -t dcgm,rdma -d 3s -o hardware.tap`;
  const command = ["-m", "sh", "-c", `mount --bind class /sys/class && ${attach}`, GPUTAP];
  try {
    execFileSync("unshare", command, { cwd, env, stdio: "pipe" });
  } finally {
    await end(job);
  }
  return scratch("hardware.tap");
}

const skip = process.getuid() !== 0 && "needs root";

test("a saved page shows GPUs and RDMA ports, with what is known", { skip }, async (t) => {
  const page = await open(t, savePage(await record()), "#/system");
  const gpus = page.getByRole("region", { name: "GPUs" });
  await gpus.getByRole("img", { name: "Power over time" }).waitFor();
  assert.match(await gpus.innerText(), /Fake <H100>\s+90\.0%\s+400\s+100\.0%\s+overheating/);
  assert.deepEqual(await gpus.locator("h3").allInnerTexts(), ["Utilization", "Power"]);

  await page.getByRole("link", { name: "Network" }).click();
  const rdma = page.getByRole("region", { name: "RDMA" });
  await rdma.getByRole("img", { name: "Sent over time" }).waitFor();
  assert.match(await rdma.innerText(), /mlx5_0\/1\s+400\s+[\d.]+ GiB/);
});
