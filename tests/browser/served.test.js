import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { utimesSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BUILD, card, scene, shows, stop, until } from "./harness.js";
import { highlighted, hover, launched, pointAt, report, steps, write } from "./traces.js";

const KERNELS = 96;

scene("a page waits while the job is read, and says when the server has gone", async (here) => {
  execFileSync("mkfifo", [join(here.folder, "pipe")]);
  const url = await here.serve("", "pipe");
  const page = await here.open(url);
  const dashboard = await here.context.newPage();
  await dashboard.goto(new URL(`/${url.search}`, url).href);
  await shows(dashboard, "Opening the files", "loading");
  await shows(page, "The files are being read.", "Opening the files");
  await writeFile(join(here.folder, "pipe"), JSON.stringify(steps()));
  for (const each of [page, dashboard])
    await shows(each, "Each step takes 100 ms");

  await stop(here.server);
  await shows(page, "The server is not answering, so no more detail can be shown.");
  await shows(dashboard, "The server is not answering");
  await page.keyboard.press("w");
  await shows(page, "200 ms in view");
  await here.context.close();
  here.errors = here.errors.filter((text) => !text.startsWith("Failed to load resource"));
});

scene("two million events open merged, and serve shows each without a jump", async (here) => {
  execFileSync(join(BUILD, "libexec/make-ranks"), [here.folder, "1", "2000000"]);
  await shows(await report(here, "rank0.gpuwhy"), "are merged (gpuwhy serve shows each)");
  await here.context.close();

  // A recent file is followed at first, for as long as it takes to reach its end.
  utimesSync(join(here.folder, "rank0.gpuwhy"), 0, 0);
  const page = await here.open(await here.serve("", "rank0.gpuwhy"));
  await shows(page, "are merged until you zoom");
  const { height } = await page.locator(".tracks").boundingBox();
  await page.evaluate(() => [...Array(16)].forEach(() =>
    document.dispatchEvent(new KeyboardEvent("keydown", { key: "w" }))));
  await shows(page, /ms in view$/);
  let tries = 0;
  await until(async () =>
    /\nkernel · [\d.]+ [nµm]s/.test(await hover(page, tries++ % 37 / 37, KERNELS)));
  assert.equal((await page.locator(".tracks").boundingBox()).height, height);
  assert.equal(here.requests.filter(({ pathname }) => pathname === "/detail").length, 1);
});

scene("a launch that is out of the detail's span is fetched", async (here) => {
  write(here, "t.json", Array.from({ length: 90000 }, (_, i) =>
    launched("k", 1e6 + 20 * i, 19, 5e5)).flat());
  const url = await here.serve("", "t.json");
  url.hash = "t=2_2.0002";
  const page = await here.open(url);
  await shows(page, /200 µs in view$/);
  await until(async () => /^k\nkernel/.test(await hover(page, 0.45, KERNELS)));
  await page.mouse.click(...await pointAt(page, 0.45, KERNELS));
  await page.getByRole("button", { name: "Its launch, 500 ms earlier" }).click();
  await shows(page.locator(".inspector"), "cudaLaunchKernel", "Its GPU work");

  await page.getByRole("button", { name: "Reset" }).click();
  await until(() => !/[#&]t=/.test(page.url()));
  await page.reload();
  await shows(page.locator(".inspector"), "cudaLaunchKernel", "Its GPU work");
});

scene("a name that merging hides is not said to be absent, and serve finds it", async (here) => {
  write(here, "t.json", Array.from({ length: 200001 }, (_, i) =>
    launched(i % 2 ? "brief" : "long", 1e6 + 20 * i, i % 2 ? 2 : 12)).flat());
  const choose = (page) =>
    page.locator("#tables").getByRole("button", { name: "brief", exact: true }).click();
  const file = await report(here, "t.json");
  await choose(file);
  await shows(file, "None is in view, unless among the merged events.");
  await here.context.close();

  const page = await here.open(await here.serve("", "t.json"));
  await choose(page);
  await until(async () => await highlighted(page) > 0);
});

scene("a zoom to a span with no readings keeps the charts", async (here) => {
  const row = (minute, second) => `2024/03/09 12:0${minute}:${10 + second}.000, 30\n`;
  writeFileSync(join(here.folder, "log.csv"), `timestamp, utilization.gpu [%]\n${
    [0, 5].flatMap((minute) => [...Array(40).keys()].map((at) => row(minute, at))).join("")}`);
  utimesSync(join(here.folder, "log.csv"), 0, 0);
  const url = await here.serve("", "log.csv");
  url.hash = "t=140_150";
  const page = await here.open(url);
  await shows(page, /^10 s in view$/, "GPU 0 unknown");
  await card(page, "Use").last().locator(".plot").dblclick();
  await page.mouse.move(0, 0);
  await shows(page, "GPU 0 30%");
});
