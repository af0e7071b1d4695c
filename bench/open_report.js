// node open_report.js FILE: how long a report takes to open, and to draw each step of a zoom.
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ??
    execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-component-update"],
});
const page = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
await page.goto(pathToFileURL(process.argv[2]).href);

const { opened, zooms, floor } = await page.evaluate(async () => {
  const frame = () => new Promise(requestAnimationFrame);
  async function median(keys) {
    const times = [];
    for (const key of keys) {
      const began = performance.now();
      document.dispatchEvent(new KeyboardEvent("keydown", { key }));
      await frame();
      times.push(performance.now() - began);
    }
    return times.sort((a, b) => a - b)[times.length >> 1];
  }
  await frame();
  await frame();
  return {
    opened: performance.now(),
    zooms: await median("wwwwwwwwssssssss".repeat(4)),
    floor: await median("x".repeat(30)),
  };
});
console.log(`  drawn after ${opened.toFixed(0)} ms; a zoom takes ${zooms.toFixed(0)} ms a frame, ` +
  `and doing nothing ${floor.toFixed(0)}`);
await browser.close();
