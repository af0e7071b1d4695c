import assert from "node:assert/strict";
import { once } from "node:events";
import { symlinkSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { BINARY, card, colouredPixels, scene, shows, stop, until } from "./harness.js";

const state = (page, word) => page.locator(`body[data-state=${word}]`).waitFor();
const picture = (canvas) => canvas.evaluate((element) => element.toDataURL());

const EXPECTED = {
  "": { GPUs: ["51%", "1.07 GiB of 80 GiB", "211 W of 400 W", "61 °C"], "GPU power": ["411 W"] },
  "GPU-Utilization": { "GPU utilisation": ["50%", "51%"] },
  "GPU-Memory": { "GPU memory": ["1000 MiB of 80 GiB"] },
  "GPU-Resources": {
    "Use of each GPU": ["GPU 1 51%"], "Memory, all GPUs": ["2.05 GiB"],
    "PCIe, all GPUs": ["TX (sent) 1 GiB/s", "RX (received) 4 GiB/s"],
  },
  "GPU-Power": {
    Power: ["GPU 1 211 W"], Temperature: ["GPU 0 60 °C"], "SM clock": ["1410 MHz"],
  },
  "PCI-Throughput": {
    "PCIe TX (sent by the GPU)": ["512 MiB/s"], "PCIe RX (received)": ["2 GiB/s"],
  },
  "NVLink-Throughput": { "NVLink RX (received)": [/^[1-9].*iB\/s$/] },
  "CPU-Utilization": { "CPU utilisation": [/\d%/], "Each core": ["CPU 0", /\d%/] },
  "Machine-Resources": { CPU: [/\d%/], Memory: [/\d [GM]iB/] },
};

scene("every page draws the double's values, and goes on drawing", async (here) => {
  const url = await here.serve("gpus=2");
  for (const [route, cards] of Object.entries(EXPECTED)) {
    const page = await here.open(url, route);
    for (const [title, texts] of Object.entries(cards))
      await shows(card(page, title), ...texts);
    if (route === "CPU-Utilization") {
      // A saturated machine reads 100% for ever, so the numbers are rubbed out and must come back.
      await page.locator("main .number").evaluateAll((all) =>
        all.forEach((number) => number.replaceChildren()));
      for (const title of Object.keys(cards))
        await shows(card(page, title), /\d%/);
    } else {
      const canvas = page.locator("canvas").first();
      await until(async () => await colouredPixels(canvas) > 20);
      const before = await picture(canvas);
      await until(async () => before !== await picture(canvas));
    }
    await here.context.close();
  }
});

scene("a process named like HTML stays text, and comes with its finding", async (here) => {
  const name = "<img src=x onerror=alert(1)>";
  symlinkSync("/bin/sleep", join(here.folder, name));
  const page = await here.open(await here.serve("follow,name=<b>GPU</b>"));
  await shows(page, "No GPU is in use.", "<b>GPU</b>");
  const { pid } = here.start(`./${name}`, ["100"]);
  writeFileSync(join(here.folder, "jobs"), `${pid} 0 72 0\n${pid} 1 9000 90\n`);
  await shows(page, name, "stray-context", "8.79 GiB of 80 GiB");
  assert.equal(await page.locator("img").count(), 0);
});

scene("an unknown reading says so", async (here) => {
  const page = await here.open(await here.serve("geforce,unsupported=Temperature:1"), "GPU-Power");
  await shows(card(page, "Temperature"), "GPU 0 60 °C", "GPU 1 unknown");
  await page.getByRole("link", { name: "NVLink" }).click();
  await shows(page, "Unknown: this is not reported here.");
});

scene("pause, zoom, one cursor, and both themes", async (here) => {
  const url = await here.serve("square");
  const page = await here.open(url, "GPU-Resources", { colorScheme: "dark" });
  const canvas = page.locator("canvas").first();
  await until(async () => await colouredPixels(canvas) > 800);
  await page.getByRole("button", { name: "Pause" }).click();
  await state(page, "paused");
  const still = await picture(canvas);
  await page.waitForTimeout(700);
  assert.equal(await picture(canvas), still);

  const box = await page.locator(".u-over").first().boundingBox();
  await page.mouse.move(box.x + box.width - 40, box.y + 30);
  await until(async () => (await page.locator(".when").allInnerTexts()).every(Boolean));
  assert.equal(new Set(await page.locator(".when").allInnerTexts()).size, 1);
  const narrow = await colouredPixels(page.locator("canvas").nth(1));
  await page.mouse.down();
  await page.mouse.move(box.x + box.width - 5, box.y + 30, { steps: 3 });
  await page.mouse.up();
  await until(async () => await colouredPixels(page.locator("canvas").nth(1)) > 2 * narrow);
  await page.getByRole("button", { name: "Reset zoom" }).click();
  await state(page, "live");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(16, 20, 24)");
  await page.getByRole("button", { name: "Light" }).click();
  assert.equal(await background(), "rgb(244, 246, 248)");
});

scene("a pause and the theme outlast a change of page and a reload", async (here) => {
  const jobs = (use) => writeFileSync(join(here.folder, "jobs"), `${process.pid} 0 9000 ${use}\n`);
  jobs(80);
  const url = await here.serve("follow,gpus=1");
  const page = await here.open(url, "GPU-Power");
  await until(async () => await colouredPixels(page.locator("canvas").first()) > 100);
  await page.getByRole("button", { name: "Pause" }).click();
  await page.getByRole("button", { name: "Dark" }).click();
  jobs(20);
  const other = await here.context.newPage();
  await other.goto(url.href);
  await shows(card(other, "GPU use"), /^[12]\d%$/);

  await page.getByRole("link", { name: "Use" }).click();
  for (const reloads of [false, true]) {
    await (reloads && page.reload());
    await state(page, "paused");
    await shows(card(page, "GPU utilisation"), /^[78]\d%$/);
    await page.getByRole("button", { name: "Light" }).waitFor();
  }
  await page.getByRole("button", { name: "Resume" }).click();
  await shows(card(page, "GPU utilisation"), /^[12]\d%$/);
});

scene("a page is marked stale, and recovers when the server is back", async (here) => {
  here.env.GPUWHY_TOKEN = "kept";
  const url = await here.serve("gpus=1");
  const page = await here.open(url, "GPU-Utilization");
  await state(page, "live");
  here.server.kill("SIGSTOP");
  await state(page, "stale").finally(() => here.server.kill("SIGCONT"));
  await state(page, "live");
  await stop(here.server);
  await shows(page, "these figures are old");
  await here.serve("gpus=3", "--port", url.port);
  await shows(card(page, "GPU utilisation"), "GPU 2", "52%");
  await state(page, "live");

  await stop(here.server);
  here.env.GPUWHY_TOKEN = "another";
  await here.serve("", "--port", url.port);
  await shows(page, "The server has a new token");
  await here.context.close();
  here.errors = here.errors.filter((text) => !text.startsWith("Failed to load resource"));
});

scene("nine narrow frames work at once, behind a proxy's prefix", async (here) => {
  const url = await here.serve("");
  const frames = Object.keys(EXPECTED).map((route) =>
    `<iframe width=320 height=280 src="/under/here/${route}${url.search}"></iframe>`);
  const proxy = createServer((asked, answer) => {
    if (!asked.url.startsWith("/under/here/"))
      return answer.writeHead(200, { "Content-Type": "text/html" }).end(frames.join(""));
    request(new URL(asked.url.slice("/under/here".length), url), (reply) => {
      reply.pipe(answer.writeHead(reply.statusCode, reply.headers));
    }).on("error", () => answer.destroy()).end();
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  try {
    const page = await here.open(new URL(`http://127.0.0.1:${proxy.address().port}/`));
    for (const [i, frame] of page.mainFrame().childFrames().entries()) {
      await state(frame, "live");
      assert.equal(await frame.locator("nav").isVisible(), i === 0);
      assert.ok(await frame.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }
    const [first] = page.mainFrame().childFrames();
    await first.getByRole("link", { name: "Power" }).click();
    await first.goto(first.url());
    await first.locator("nav .current", { hasText: "Power" }).waitFor();
    const polled = () => here.requests.filter(({ search }) => search.includes("since_s")).length;
    await until(() => polled() > 10);
    await here.context.close();
  } finally {
    proxy.close().closeAllConnections();
  }
});

scene("many GPUs are a heat map, which leads to each host", async (here) => {
  for (let host = 0; host < 4; host++)
    here.start("env", [`SLURMD_NODENAME=n${host}`, "SLURM_STEP_ID=0", "GPUWHY_JOB=one", BINARY,
      "monitor", "-o", `${host}.gpuwhy`], `gpus=8,host=${host}`);
  const page = await here.open(await here.serve("", "."));
  await shows(page, "32 of 32 GPUs in use");
  assert.equal(await page.locator(".cell").count(), 32);
  await until(async () => await colouredPixels(page.locator("canvas")) > 2000);
  const [cells, figure, next] = await Promise.all([page.locator(".cells").first(),
    page.locator(".host .number").first(), page.locator(".host .label").nth(1)].map((part) =>
    part.evaluate((element) => {
      const text = document.createRange();
      text.selectNodeContents(element);
      return text.getBoundingClientRect().toJSON();
    })));
  assert.ok(figure.left - cells.right < next.left - figure.right, "it reads as the next host's");
  await page.getByRole("button", { name: "n0" }).click();
  await shows(card(page, "GPUs"), "n0:7", "57%");
  assert.equal(await page.locator("select").inputValue(), "n0");
  await page.locator("main:focus").waitFor();

  await page.goBack();
  await page.locator(".cell").first().waitFor();
  for (let row = 0; row < 10; row++)
    await page.locator(".plot").press("ArrowDown");
  await shows(page.locator(".chip"), "n1:1");
  await page.locator(".plot").press("Enter");
  await shows(card(page, "GPUs"), "n1:7");
});

scene("a finished recording", async (here) => {
  here.run(["monitor", "--duration", "1", "-o", "m.gpuwhy"]);
  const page = await here.open(await here.serve("", "m.gpuwhy"), "GPU-Power");
  await state(page, "finished");
  await shows(card(page, "Power"), "GPU 1 211 W", "means");
  await until(async () => await colouredPixels(page.locator("canvas").first()) > 1000);
});
