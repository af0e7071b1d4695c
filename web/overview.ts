// The panels that answer "is my job using the GPUs well?".
import { type Gauge, type Level, hostGrid, levelMeter, levels } from "./bars";
import { type Child, card, fill, make, swatch, table } from "./dom";
import { findingBox, noteBox } from "./findings";
import * as units from "./units";
import { type Panel, type View, areMany } from "./view";

export const use: Gauge = { metric: "util_pct", unit: units.percent };
export const memory: Gauge =
  { metric: "mem_used_bytes", unit: units.bytes, limit: "mem_total_bytes" };
export const power: Gauge = { metric: "power_w", unit: units.watts, limit: "power_limit_w" };

const PROCESSES_SHOWN = 40;

/** Redraws only when its words change, so that they can be selected and copied. */
function ofWords(words: (view: View) => unknown, build: (view: View) => Child[]): Panel {
  const element = make(".stack");
  let shown = "";
  return {
    element,
    metrics: [],
    draw(view) {
      if (shown !== (shown = JSON.stringify(words(view))))
        element.hidden = !fill(element, build(view)).hasChildNodes();
    },
  };
}

export const verdict = (): Panel => ofWords(
  ({ status }) => [status.verdict, status.tone],
  ({ status }) => [make(`h1.${status.tone}`, status.verdict)]);

export const findings = (): Panel => ofWords(
  ({ status }) => [status.findings, status.notes],
  ({ status }) =>
    [...status.findings.map((each) => findingBox(each)), ...status.notes.map(noteBox)]);

export function tiles(): Panel {
  const element = make(".tiles");
  return {
    element,
    metrics: ["util_pct", "mem_used_bytes", "mem_total_bytes", "power_w", "power_limit_w", "temp_c",
      "cpu_pct"],
    draw({ store, status, gpus, hosts }) {
      const counted = gpus.some((gpu) => gpu.in_job) ? gpus.filter((gpu) => gpu.in_job) : gpus;
      const all = (metric: string) => counted.map((gpu) => store.value(gpu, metric));
      const tile = (title: string, figure: string, detail: string) =>
        make(".card.tile", make("h2", title), make("b", figure), make("span.faint", detail));
      const total = (title: string, { metric, unit, limit = "" }: Gauge) =>
        tile(title, unit.format(units.sum(all(metric))),
          `of ${unit.format(units.sum(all(limit)))}`);
      const when = status.state === "finished" ? "on average" : "now";

      fill(element, [
        tile("GPU use", units.percent.format(units.mean(all("util_pct"))),
          `${counted.length} GPU${counted.length === 1 ? "" : "s"}, ${when}`),
        total("GPU memory", memory),
        total("GPU power", power),
        tile("Hottest GPU", units.celsius.format(units.greatest(all("temp_c"))), when),
        tile("Host CPU", units.percent.format(units.mean(hosts.map((host) =>
          store.value(host, "cpu_pct")))), when)]);
    },
  };
}

function gpuRows(view: View): Child[][] {
  const columns = [use, memory, power].map((gauge) =>
    ({ gauge, all: levels(view, view.gpus, gauge) }));
  return view.gpus.map((gpu, i) => {
    const reasons = view.store.value(gpu, "throttle_reasons");
    return [
      make("span.label", swatch(gpu.colour), gpu.title),
      make("span.faint", gpu.name ?? "", !gpu.in_job && " (not this job's)"),
      ...columns.map(({ gauge, all }) => make(".level",
        levelMeter(all[i] as Level, gauge, gpu.colour), make("span", all[i]?.text))),
      units.celsius.format(view.store.value(gpu, "temp_c")),
      make((reasons ?? 0) & units.HARMFUL_THROTTLING ? "b.alarm" : "span.faint",
        units.throttling.format(reasons))];
  });
}

export function gpuTable(): Panel {
  const body = make("div");
  const element = card("GPUs", body);
  return {
    element,
    metrics: ["throttle_reasons"],
    draw(view) {
      const scrolled = body.firstElementChild?.scrollLeft ?? 0;
      element.hidden = view.gpus.length === 0;
      fill(body, [areMany(view.gpus) ? hostGrid(view, view.gpus, use)
        : table(["GPU", "Name", "Use", "Memory", "Power", ">Temp", "Throttled by"],
          gpuRows(view))]);
      body.firstElementChild?.scrollTo(scrolled, 0);
    },
  };
}

function processCard({ status, gpus }: View): HTMLElement {
  const rows = status.processes.flatMap((process): Child[][] => {
    const gpu = gpus.find(({ id }) => id === process.gpu);
    return gpu ? [[make("span.label", swatch(gpu.colour), gpu.title), `${process.pid}`,
      process.user, process.part, units.bytes.format(process.memory_bytes), process.cpus,
      make("span.code", process.command)]] : [];
  });
  const more = rows.length - PROCESSES_SHOWN;
  return card("Processes",
    rows.length ? table(["GPU", ">PID", "User", "Part", ">Memory", "CPUs", "Command"],
      rows.slice(0, PROCESSES_SHOWN)) : make("span.faint", "None was seen on a GPU."),
    more > 0 && make("p.faint", `and ${more} more; choose a host to see its own`));
}

export const processes = (): Panel =>
  ofWords(({ status, gpus }) => [status.processes, gpus], (view) => [processCard(view)]);
