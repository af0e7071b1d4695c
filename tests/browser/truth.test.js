// The dashboard, when something has gone wrong or is not known.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { BINARY, card, scene, shows, until } from "./harness.js";

function startNode(here, name, settings) {
  return here.start("env", [`SLURMD_NODENAME=${name}`, "SLURM_STEP_ID=0", "GPUWHY_JOB=one", BINARY,
    "monitor", "-o", `${name}.gpuwhy`], settings);
}

function kill({ pid }) {
  const children = execFileSync("ps", ["-o", "pid=", "--ppid", `${pid}`], { encoding: "utf8" });
  [...children.match(/\d+/g), pid].forEach((each) => process.kill(Number(each), "SIGKILL"));
}

const busy = (here) => writeFileSync(join(here.folder, "jobs"), `${process.pid} 0 9000 95\n`);

scene("a job stays healthy past the live window, until its nodes are killed", async (here) => {
  busy(here);
  const nodes = [1, 2].map((host) => startNode(here, `n${host}`, `follow,gpus=1,host=${host}`));
  const page = await here.open(await here.serve("", "."));
  await shows(page, /2 of 2 GPUs in use, 9\d% busy over the last 60.0 s. Nothing looks wrong./);
  await page.waitForTimeout(6000);
  assert.deepEqual(await page.locator(".note, .finding").allInnerTexts(), []);

  kill(nodes[1]);
  await shows(page.locator("h1.warning"), /^No reading from n2 for \d+ s\.$/);
  await shows(card(page, "GPUs").locator(".old"), /^\d+%, \d+ s ago$/);
  await shows(card(page, "GPU use"), "only 1 of 2 GPUs known");
  await page.getByRole("link", { name: "Resources" }).click();
  await shows(page.locator(".alert.warning"), "No reading from n2");
  await shows(card(page, "Memory, all GPUs"), "Memory unknown",
    /with some unknown \d.* from 1 of 2/);

  kill(nodes[0]);
  await page.getByRole("link", { name: "Overview" }).click();
  await shows(page.locator("h1.warning"), "No reading from n1 and n2");
  await shows(card(page, "GPU power"), "unknown", "0 of 2 GPUs known");
});

scene("a job that fails says so on every page", async (here) => {
  here.start(BINARY,
    ["run", "-o", "r.gpuwhy", "sh", "-c", "until [ -e end ]; do sleep 0.1; done; exit 1"]);
  const page = await here.open(await here.serve("", "."), "GPU-Power");
  await shows(card(page, "Power"), "GPU 1 211 W");
  writeFileSync(join(here.folder, "end"), "");
  await shows(page.locator(".alert.error"), "The job failed with exit status 1");
});

scene("a GPU under MIG is in use, and its use is not drawn as 0", async (here) => {
  busy(here);
  const page = await here.open(await here.serve("gpus=1,mig"));
  await shows(page, "The GPU is in use. How busy is not reported.", "(MIG)");
  await shows(card(page, "GPU use"), "unknown");
  assert.equal(await card(page, "GPUs").locator(".level").first().locator(".unknown").count(), 1);
  assert.doesNotMatch(await card(page, "GPUs").innerText(), /\b0%/);
});

scene("a lost GPU is said at the top, and the totals say that they lack it", async (here) => {
  const page = await here.open(await here.serve("gpus=4,lose=:1,while=fault"));
  await shows(page, "4 of 4 GPUs in use");
  writeFileSync(join(here.folder, "fault"), "");
  await shows(page.locator("h1.error"), "GPU 1 is lost.");
  await shows(card(page, "GPU power"), "652 W", "only 3 of 4 GPUs known");
});

scene("a total that has always lacked a GPU says so", async (here) => {
  const url = await here.serve("gpus=4,unsupported=nvmlDeviceGetUtilizationRates:1");
  await shows(await here.open(url, "GPU-Resources"), /Use, with some unknown \d+% from 3 of 4/);
});

scene("a pause keeps its verdict, or says that the verdict is later", async (here) => {
  const url = await here.serve("gpus=4,lose=:1,while=fault");
  const page = await here.open(url);
  await shows(page, "4 of 4 GPUs in use");
  await page.getByRole("button", { name: "Pause" }).click();
  await page.locator(".plot").dblclick();
  writeFileSync(join(here.folder, "fault"), "");
  await shows(page.locator(".alert.error"), "GPU 1 is lost.");
  await page.getByRole("link", { name: "Power" }).click();
  await card(page, "Temperature").locator("canvas").waitFor();
  await page.getByRole("link", { name: "Overview" }).click();
  await shows(page, "when paused", "4 of 4 GPUs in use");

  await page.reload();
  await shows(page, "The readings are those of the pause.");
  await page.goto(`${url}&paused=1000`);
  await shows(page, "The moment of the pause is no longer among these readings.");
  await page.goto(`${url}&paused=abc`);
  await page.locator("body[data-state=live]").waitFor();
});

scene("a log that grows is live", async (here) => {
  here.start(BINARY, ["monitor", "-o", "log.txt"]);
  await until(() => {
    try {
      return here.run(["analyze", "log.txt"]);
    } catch {
      return false;
    }
  });
  const page = await here.open(await here.serve("", "log.txt"), "./");
  await page.locator("body[data-state=live]").waitFor();
  await shows(card(page, "GPU power"), "411 W", "2 GPUs");
  await shows(card(page, "GPU use"), "now");
});

scene("long host names stay apart, and a host has its own findings", async (here) => {
  const names = [0, 1, 2].map((host) => `gpu-h100-partition-a-node-00${host}`);
  names.forEach((name, host) =>
    startNode(here, name, `gpus=8,host=${host}${host ? "" : ",lose=:1@1"}`));
  const url = await here.serve("", ".");
  const page = await here.open(url, "./", { viewport: { width: 500, height: 900 } });
  await shows(page, "hardware-error", "only 23 of 24 GPUs known");
  const labels = await page.locator(".host .label").evaluateAll((all) =>
    all.map((label) =>
      (label.scrollWidth <= label.clientWidth ? label.textContent.slice(-8) : "cut")));
  assert.deepEqual(labels, ["node-000", "node-001", "node-002"]);

  await page.locator(".plot").dblclick();
  await page.waitForTimeout(800);
  assert.doesNotMatch(page.url(), /host=/);
  await page.locator(".host").nth(2).click();
  await shows(page, "1 more finding is about other hosts.");
  assert.equal(await page.locator(".finding").count(), 0);

  await page.goto(new URL(`/GPU-Power/${url.search}&host=absent`, url).href);
  await shows(page, "This job has no host called absent.");
  await page.getByRole("button", { name: "Show all hosts" }).click();
  await card(page, "Temperature").locator("canvas").waitFor();
});
