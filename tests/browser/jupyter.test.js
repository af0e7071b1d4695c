import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { BUILD, ROOT, card, scene, shows, until } from "./harness.js";

const OFFLINE = `
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
`;

scene("JupyterLab's launcher opens the dashboard in a tab", async (here) => {
  const free = createServer().listen(0, "127.0.0.1");
  await once(free, "listening");
  const { port } = free.address();
  await once(free.close(), "close");

  mkdirSync(join(here.folder, ".jupyter"));
  writeFileSync(join(here.folder, ".jupyter/jupyter_server_config.py"),
    readFileSync(join(BUILD, "share/gpuwhy/jupyter/jupyter_server_config.py")) + OFFLINE);
  Object.assign(here.env, { HOME: here.folder, PATH: `${join(BUILD, "bin")}:${process.env.PATH}` });
  here.start(join(ROOT, ".deps/jupyter/bin/jupyter-lab"), ["--allow-root", "--no-browser",
    "--ip=127.0.0.1", `--port=${port}`, "--IdentityProvider.token=lab",
    "--ServerApp.base_url=/user/me/"]);
  const url = new URL(`http://127.0.0.1:${port}/user/me/lab?token=lab`);
  await until(() => fetch(url).then(({ ok }) => ok, () => false));

  const page = await here.open(url);
  await page.locator(".jp-LauncherCard", { hasText: "GPU dashboard" }).click();
  const frame = page.frameLocator("iframe");
  await shows(frame, "211 W of 400 W");
  await frame.getByRole("link", { name: "Power" }).click();
  await shows(card(frame, "Temperature"), "GPU 1 61 °C");
  const before = await frame.locator("canvas").first().screenshot();
  await until(async () => !before.equals(await frame.locator("canvas").first().screenshot()));
  assert.equal(await frame.locator(".state").innerText(), "live");
});
