// Made-up traces, and ways to look at the report of one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

export const SCRIPT = "</script><img src=x onerror=alert(1)>";

const AXIS_WIDTH = 76;
const RIGHT_MARGIN = 26;

export function host(cat, name, ts, dur, args = {}) {
  return { ph: "X", cat, name, ts, dur, pid: 1, tid: 1, args };
}

export function launched(name, ts, dur, early = 0) {
  const correlation = ts + 1;
  return [host("cuda_runtime", "cudaLaunchKernel", ts - early - 4, 4, { correlation }), {
    ph: "X", cat: "kernel", name, ts, dur, pid: 0, tid: 7,
    args: { grid: [800, 1, 1], block: [256, 1, 1], correlation },
  }];
}

export function write(here, name, traceEvents) {
  writeFileSync(join(here.folder, name), JSON.stringify({
    traceEvents, deviceProperties: [{ id: 0, name: "NVIDIA H100 80GB HBM3", numSms: 132 }],
  }));
}

/** Four steps of 100 ms. In each, `loader` takes 75 ms, and then `kernel` multiplies for 25. */
export function steps({ loader = "load", kernel = "gemm", operator = "aten::mm", load = 75 } = {}) {
  const length = (load + 25) * 1000;
  return [0, 1, 2, 3].flatMap((step) => {
    const [start, launch] = [step * length, step * length + load * 1000];
    return [host("user_annotation", `ProfilerStep#${step}`, start, length),
      host("python_function", "train.py(9): step", start, length),
      host("python_function", `data.py(4): ${loader}`, start, load * 1000 - 20),
      host("cpu_op", operator, launch - 10, 20,
        { "Input Dims": [[16384, 8192], [8192, 16384]], "Input type": ["c10::Half", loader] }),
      ...launched(kernel, launch, 25000)];
  });
}

export function openFile(here, name, fragment = "", options = {}) {
  return here.open(new URL(fragment, pathToFileURL(join(here.folder, name))), "", options);
}

export function report(here, ...paths) {
  here.run(["analyze", ...paths, "--force-overwrite", "-o", "r.html"]);
  return openFile(here, "r.html");
}

/** The page's coordinates of a point on the timeline, `across` of the way along its time. */
export async function pointAt(page, across, y) {
  await page.locator(".tracks").scrollIntoViewIfNeeded();
  const box = await page.locator(".tracks").boundingBox();
  return [box.x + AXIS_WIDTH + across * (box.width - AXIS_WIDTH - RIGHT_MARGIN), box.y + y];
}

export async function hover(page, across, y) {
  await page.mouse.move(...await pointAt(page, across, y));
  return await page.locator(".tip").isVisible() ? page.locator(".tip").innerText() : "";
}

export function highlighted(page) {
  return page.locator(".tracks canvas").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 === 0 && red === 255 && data[at + 1] === 196).length;
  });
}

/** Presses Tab until the element has the focus. */
export async function tabTo(page, locator) {
  for (let presses = 0; presses < 200; presses++) {
    if (await locator.evaluate((element) => element === document.activeElement))
      return;
    await page.keyboard.press("Tab");
  }
  throw new Error(`Tab never reached ${locator}`);
}
