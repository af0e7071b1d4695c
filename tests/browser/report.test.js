import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILD, card, colouredPixels, scene, shows, until } from "./harness.js";
import {
  SCRIPT, highlighted, host, hover, launched, openFile, pointAt, report, steps, tabTo, write,
} from "./traces.js";

// How far down the timeline of steps() its rows are.
const [STRIP, KERNELS, CALLS] = [52, 96, 152];

const button = (within, name) => within.getByRole("button", { name, exact: true }).first();
const inspector = (page) => page.locator(".inspector");

scene("a cause leads to its line, and a finding to its moment", async (here) => {
  write(here, "t.json", steps());
  const page = await report(here, "t.json");
  assert.equal(await page.locator("h1").innerText(),
    "Each step takes 100 ms, and the GPU works for 25% of it.");
  await shows(page.locator("#answer"), "Saves about 75% of each step");

  await page.locator(".account .part").first().click();
  await shows(page.locator(".evidence"), "The host was in", "data.py:4");
  await page.locator(".evidence").getByRole("button", { name: /load \(data.py:4\)/ }).click();
  await shows(page.locator("#flame-graph .caption"), "300 ms, 100.0%", "load");
  await button(page, "GPU time").click();
  await shows(page.locator(".flames"), "aten::mm", "gemm");

  await page.getByRole("button", { name: /computing/ }).last().click();
  await shows(page.locator(".evidence:visible"), "step (train.py:9)", "gemm");

  await button(page.locator(".finding"), "Show when").click();
  await shows(page, "Marked for gpu-gaps: 75 ms", "100% waiting for host code", /11\d ms in view/);
  const [mark, tracks] = await Promise.all([".timeline .mark", ".tracks"].map((part) =>
    page.locator(part).boundingBox()));
  assert.ok(mark.width > tracks.width / 2 && tracks.y < 400);
});

scene("a line leads to its own frames, however thin, among others of its name", async (here) => {
  const calls = [["big.py(7)", 90000], ["other.py(3)", 9000], ["thin.py(5)", 50]];
  write(here, "t.json", calls.flatMap(([line, length], i) =>
    [host("python_function", `${line}: forward`, 1e5 * i, 20),
      ...launched("k", 1e5 * i + 10, length)]));
  const page = await report(here, "t.json");
  await page.getByRole("button", { name: /computing/ }).last().click();
  for (const [line, time] of [["other.py:3", "9 ms"], ["thin.py:5", "50 µs"]]) {
    await button(page.locator(".evidence"), `forward (${line})`).click();
    await shows(page.locator("#flame-graph .caption"), time, line);
    assert.equal(await page.locator(".flame.found").count(), 1);
  }
  await button(page.locator("#flame-graph"), "Zoom out").press("Enter");
  await page.locator("#flame-graph:focus").waitFor();
});

scene("a fault that holds throughout is shown in a part of the job", async (here) => {
  write(here, "t.json", Array.from({ length: 2400 }, (_, i) =>
    launched(`k${i}`, 100 * (i + 1), 5)).flat());
  const page = await report(here, "t.json");
  await button(page.locator(".finding", { hasText: "launch-bound" }), "Show when").click();
  await shows(page, "Marked for launch-bound: 20 ms", "95% waiting for launches", "30 ms in view");
  await here.context.close();

  const row = (second) => `2024/03/09 12:00:${`${second}`.padStart(2, "0")}.000, ${
    second >= 40 && second < 47 ? 8 : 30}\n`;
  writeFileSync(join(here.folder, "log.csv"),
    `timestamp, utilization.gpu [%]\n${[...Array(60).keys()].map(row).join("")}`);
  const log = await report(here, "log.csv");
  await button(log.locator(".finding", { hasText: "low-utilization" }), "Show when").click();
  await shows(log, /Marked for low-utilization: 4.92 s from (39|4[0-2])\./,
    "means of what is in view");
  assert.ok(parseInt(await card(log, "Use").last().locator(".chip b").innerText()) < 20);
  await log.locator(".plot").dblclick();
  await log.mouse.move(0, 0);
  await shows(log, "59 s in view", "GPU 0 27%");
});

scene("an event shows all of itself, and leads to its launch or its work", async (here) => {
  const kernel = `gemm<${"float, ".repeat(220)}int>`;
  write(here, "t.json", steps({ kernel }));
  const page = await report(here, "t.json");
  assert.equal(await hover(page, 0.1, STRIP), "100% waiting for host code\n75 ms");
  assert.match(await hover(page, 0.22, KERNELS), /click for all of it\)\nkernel · 25 ms/);
  await page.keyboard.press("w");
  await page.locator(".tip").waitFor({ state: "hidden" });
  await page.keyboard.press("s");
  await shows(page, "400 ms in view");

  await page.mouse.click(...await pointAt(page, 0.22, KERNELS));
  await shows(inspector(page), "800×1×1", "Launched from", "aten::mm", "train.py:9");
  assert.equal(await inspector(page).locator("b").innerText(), kernel);
  await button(page, "Its launch, 4 µs earlier").click();
  await shows(inspector(page), "cudaLaunchKernel", "Stack, the innermost first");
  await button(page, "Its GPU work").click();
  await shows(inspector(page), "kernel · 25 ms");

  await page.keyboard.down("Shift");
  await page.mouse.move(...await pointAt(page, 0.25, CALLS));
  await page.mouse.down();
  await page.mouse.move(...await pointAt(page, 0.75, CALLS), { steps: 3 });
  await page.mouse.up();
  await shows(page, /Measured: (199|200|201) ms/, "75% waiting for host code, 25% computing");
});

scene("names that differ only far along are told apart, and found whole", async (here) => {
  const long = (end) => `reduce<${"float, ".repeat(220)}${end}>`;
  write(here, "t.json", ["small", "small", "smaller", long("int"), long("long")]
    .flatMap((name, i) => launched(name, 1000 * (i + 1), 900 - i)));
  const page = await report(here, "t.json");
  const table = card(page, "Kernels");
  const names = () => table.locator(".name").allInnerTexts();
  assert.match((await names())[2], /^reduce<float.{0,30}….{0,12}int>$/);
  await table.getByRole("button", { name: "Show the whole name" }).last().click();
  assert.equal((await names())[3], long("long"));

  await button(table, "small").click();
  await until(async () => await highlighted(page) > 0);
  const exact = await highlighted(page);
  await page.getByPlaceholder("Find by name").fill("SMALL");
  await until(async () => await highlighted(page) > 1.3 * exact);
  await button(table, "Mean").click();
  await button(table, "Mean ▾").click();
  assert.equal((await names())[3], "small");
});

scene("names and stacks stay text in every view", async (here) => {
  write(here, "t.json", steps({ loader: SCRIPT, kernel: SCRIPT }));
  write(here, "u.json", steps({ operator: SCRIPT, kernel: `${SCRIPT}2`, load: 10 }));
  const page = await report(here, "t.json");
  await page.getByRole("button", { name: /waiting for host code/ }).last().click();
  assert.match(await hover(page, 0.22, KERNELS), /^<\/script>/);
  await page.mouse.click(...await pointAt(page, 0.22, KERNELS));
  await button(page, "All of this name").click();
  for (const part of [".finding", ".evidence", ".inspector", ".named-filter", ".flames", "#tables"])
    await shows(page.locator(part).first().locator(".."), SCRIPT);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(here.requests.length, 1);
  await here.context.close();

  here.run(["diff", "t.json", "u.json", "-o", "d.html"]);
  here.run(["run", "--label", `note=${SCRIPT.replaceAll(" ", "")}`, "-o", "j.gpuwhy", "echo",
    SCRIPT]);
  here.run(["jobs", "j.gpuwhy", "-o", "j.html"]);
  for (const [name, verdict] of [["d.html", /^The median step takes 35.0 ms, down 65%/],
    ["j.html", /^1 job/]]) {
    const summary = await openFile(here, name);
    assert.match(await summary.locator("h1").innerText(), verdict);
    await shows(summary.locator("main"), "</script><img");
    assert.equal(await summary.locator("img").count(), 0);
    await here.context.close();
  }
});

scene("reload, Back and a pasted link keep the view", async (here) => {
  write(here, "t.json", steps());
  const page = await report(here, "t.json");
  await button(page, "Dark").click();
  await page.getByPlaceholder("Find by name").fill("gemm");
  await button(page.locator(".finding"), "Show when").click();
  await page.mouse.click(...await pointAt(page, 0.86, KERNELS));
  async function keeps(shown) {
    await shows(shown, /11\d ms in view/, "Marked for gpu-gaps");
    await shows(inspector(shown), "kernel · 25 ms");
    assert.equal(await shown.getByPlaceholder("Find by name").inputValue(), "gemm");
    assert.equal(await shown.evaluate(() => document.documentElement.dataset.theme), "dark");
  }
  await keeps(page);
  await page.reload();
  await keeps(page);
  await button(page, "Reset").click();
  await shows(page, "400 ms in view");
  await page.goBack();
  await keeps(page);

  const pasted = await here.context.newPage();
  await pasted.goto(page.url());
  await keeps(pasted);
  assert.ok((await pasted.locator(".tracks").boundingBox()).y < 400);
  await pasted.goto(new URL("#t=x_y&event=1_2&frame=-1&sort0=99&mark=2_1&flame=x",
    page.url()).href);
  await shows(pasted, "400 ms in view");
});

scene("all of it works with the keyboard alone, on a narrow screen", async (here) => {
  write(here, "t.json", steps());
  here.run(["analyze", "t.json", "-o", "r.html"]);
  const page = await openFile(here, "r.html", "", { viewport: { width: 500, height: 800 } });
  async function press(locator, ...keys) {
    await tabTo(page, locator);
    for (const key of keys) {
      await page.keyboard.press(key);
      await page.evaluate(() => new Promise(requestAnimationFrame));
    }
  }
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await press(page.locator(".cause").first(), "Enter");
  await shows(page.locator(".evidence"), "data.py:4");
  await press(page.locator(".steps"), "ArrowRight", "ArrowRight", "Enter");
  await shows(page, "Marked for step 2: 100 ms");
  await press(page.locator(".tracks"), "ArrowDown");
  await shows(inspector(page), "gemm");
  await press(page.locator(".tracks"), "l", "m", "l", "m");
  await shows(page, "Measured: 25 ms");
  await press(page.locator(".flame-scroller"), "ArrowDown", "ArrowDown", "ArrowDown");
  await shows(page.locator("#flame-graph .caption"), "load");
  await press(page.locator(".roofline"), "ArrowRight");
  await shows(page.locator("#roofline .caption"), "176 TFLOP/s",
    "18% of its roof, which arithmetic sets");
  await press(button(card(page, "Kernels"), "Count"), "Enter");
  await shows(card(page, "Kernels"), "Count ▾");
  await press(button(card(page, "Kernels"), "gemm"), "Enter");
  await until(async () => await highlighted(page) > 0);
});

scene("Ctrl+wheel zooms over a chart, and fingers pan and pinch", async (here) => {
  here.run(["monitor", "--duration", "1", "-o", "m.gpuwhy"]);
  here.run(["analyze", "m.gpuwhy", "-o", "r.html"]);
  const page = await openFile(here, "r.html", "#t=0.2_0.6", { hasTouch: true });
  const span = () => page.url().match(/t=([^_]*)_([^&]*)/).slice(1).map(Number);
  await page.locator(".plot").first().hover();
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -200 * Math.LN2);
  await page.keyboard.up("Control");
  await shows(page, /(199|200|201) ms in view/);

  const box = await page.locator(".plot").first().boundingBox();
  const session = await here.context.newCDPSession(page);
  async function touch(...frames) {
    for (const [i, xs] of [...frames, []].entries())
      await session.send("Input.dispatchTouchEvent", {
        type: i === 0 ? "touchStart" : xs.length ? "touchMove" : "touchEnd",
        touchPoints: xs.map((x, id) => ({ id, x: box.x + x, y: box.y + 50 })),
      });
  }
  const [from] = span();
  await touch([600], [500], [400]);
  await until(() => span()[0] > from + 0.02);
  await touch([500, 600], [475, 625], [450, 650]);
  await shows(page, /(9\d|10\d)(\.\d)? ms in view/);
});

scene("only a job that was seen to be healthy gets a green verdict", async (here) => {
  const log = (seconds, use) => writeFileSync(join(here.folder, "log.csv"),
    "timestamp, utilization.gpu [%], power.draw [W]\n" +
    seconds.map((second) => `2025/01/06 10:00:${second}.000, ${use}, 200 W\n`).join(""));
  for (const [seconds, use, text] of [[[10, 11, 12], "95 %", "samples alone cannot show"],
    [[10, 11, 12], "[N/A]", "Nothing shows how busy a GPU was."],
    [[10, 11, 12, 13, 14, 15, 16, 17, 18, 57, 58, 59], "95 %", "(leaves out 39.0 s)"]]) {
    log(seconds, use);
    const page = await report(here, "log.csv");
    await shows(page, text);
    assert.equal(await page.locator("h1.good").count(), 0);
    await here.context.close();
  }
  write(here, "t.json", steps({ load: 0.1 }));
  await shows((await report(here, "t.json")).locator("#answer:has(h1.good)"),
    "Nothing looks wrong");
});

scene("a trace that gave way to another profiler gets no clean bill", async (here) => {
  here.env.LD_LIBRARY_PATH += `:${BUILD}/doubles/cuda:${BUILD}/doubles/cupti-12.9`;
  here.run(["profile", "-o", "p.gpuwhy", "/usr/bin/python3", "-c", `from ctypes import *
cuda = CDLL("libcuda.so.1")
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)
cuda.cuLaunchKernel(b"k", 1, 1, 1, 1, 1, 1, 0, None, None, None)
cuda.cuCtxSynchronize()
CDLL("libcupti.so.12").cuptiSubscribe(byref(c_void_p()), None, None)`]);
  const page = await report(here, "p.gpuwhy");
  assert.equal(await page.locator("h1").innerText(), "Too little was traced to judge.");
});

scene("a trace of operators alone has them on its timeline", async (here) => {
  write(here, "t.json",
    [host("cpu_op", "aten::mm", 0, 500), host("cpu_op", "aten::add", 500, 500)]);
  assert.match(await hover(await report(here, "t.json"), 0.7, 48), /^aten::add\noperator · 500 µs/);
});

scene("ranks have tracks, and a matrix with labels and figures", async (here) => {
  here.run(["profile", "-t", "mpi", "-o", "p.gpuwhy", "mpiexec.mpich", "-hosts", "127.0.0.1",
    "-n", "4", join(BUILD, "libexec/mpi-client-mpich"), "ring"]);
  const page = await report(here, "p.gpuwhy");
  await shows(card(page, "MPI calls"), "MPI_Sendrecv");
  assert.equal(await card(page, "Ranks").locator("tbody tr").count(), 4);
  assert.equal(await page.locator(".matrix i").count(), 16);
  assert.match(await page.locator(".matrix i").nth(1).innerText(), /^[1-9].*B$/);
  assert.deepEqual(await page.locator(".down span").allInnerTexts(), ["0", "1", "2", "3"]);
  await page.locator(".matrix").press("ArrowRight");
  await page.locator(".matrix").press("ArrowRight");
  await shows(card(page, "Bytes sent from rank to rank"), /^Rank 0 → 1: [1-9]/);
});

scene("in the chart of ranks, the one that hung the job stands out", async (here) => {
  execFileSync(join(BUILD, "libexec/make-ranks"), [here.folder, "4", "1000", "2"]);
  const page = await report(here, ".");
  await button(page, "Show the ranks").click();
  await shows(page.locator("#ranks"), "The findings name rank 2.");
  await until(async () => await colouredPixels(page.locator("#ranks canvas")) > 50000);
  for (const text of [/Rank 0: 100% stuck in a call.*in MPI_Allreduce/, /Rank 1: /,
    /Rank 2: 100% waited for/]) {
    await page.locator("#ranks .surface").press("ArrowDown");
    await shows(page.locator("#ranks"), text);
  }
});

scene("a rank leads to its tracks each time that it is chosen", async (here) => {
  execFileSync(join(BUILD, "libexec/make-ranks"), [here.folder, "16", "1000"]);
  const page = await report(here, ".");
  const [chart, tracks] = [page.locator("#ranks .surface"), page.locator(".tracks")];
  for (let row = 0; row < 6; row++)
    await chart.press("ArrowDown");
  for (let time = 0; time < 2; time++) {
    await tracks.evaluate((element) => (element.scrollTop = 0));
    await chart.press("Enter");
    assert.ok(await tracks.evaluate((element) => element.scrollTop) > 0);
  }
});
