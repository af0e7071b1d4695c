// node build.js NAME FILE: makes NAME/main.ts into one HTML file that can load nothing from
// elsewhere.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const UPLOT_CREDIT = "<!-- Charts by uPlot, copyright Leon Sorokin, under the MIT licence. -->";

const [name, file] = process.argv.slice(2);

const bundle = (source) => buildSync({
  entryPoints: [fileURLToPath(new URL(source, import.meta.url))],
  bundle: true, minify: true, write: false, target: "es2020", legalComments: "eof",
}).outputFiles[0].text;

const script = bundle(`${name}/main.ts`);
const policy = "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline';" +
  ` script-src 'sha256-${createHash("sha256").update(script).digest("base64")}'`;

writeFileSync(file, `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>gpuwhy</title>
${script.includes("uplot") ? UPLOT_CREDIT : ""}
<style>${bundle(`${name}/style.css`)}</style>
<body>
<script type="application/json" id="data">null</script>
<script>${script}</script>
`);
