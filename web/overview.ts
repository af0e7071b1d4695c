// The panels that answer "is my job using the GPUs well?".
import { type Gauge, type Level, hostGrid, levelMeter, levels } from "./bars";
import { type Child, card, make, swatch, table, update } from "./dom";
import { findingBox, noteBoxes } from "./findings";
import * as units from "./units";
import { type LiveView, type Panel, areMany } from "./view";

export const use: Gauge = { metric: "util_pct", unit: units.percent };
export const memory: Gauge =
  { metric: "mem_used_bytes", unit: units.bytes, limit: "mem_total_bytes" };
export const power: Gauge = { metric: "power_w", unit: units.watts, limit: "power_limit_w" };

function stack(build: (view: LiveView) => Child[]): Panel {
  const element = make(".stack");
  return { element, draw: (view) => update(element, build(view)) };
}

export const verdict = () => stack(({ status }) => [make(`h1.${status.tone}`, status.verdict)]);

export const findings = () => stack(({ status }) =>
  [...status.findings.map((each) => findingBox(each)),
    ...noteBoxes(status.notes, [...status.gpus, ...status.hosts])]);

export function tiles(): Panel {
  const element = make(".tiles");
  return {
    element,
    latest: ["util_pct", "mem_used_bytes", "mem_total_bytes", "power_w", "power_limit_w", "temp_c",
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

      update(element, [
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

function gpuRows(view: LiveView): Child[][] {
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

export const gpuTable = (): Panel => ({
  latest: ["throttle_reasons"],
  ...stack((view) => [view.gpus.length > 0 && card("GPUs", areMany(view.gpus)
    ? hostGrid(view, view.gpus, use)
    : table(["GPU", "Name", "Use", "Memory", "Power", ">Temp", "Throttled by"], gpuRows(view)))]),
});

function processCard({ status, gpus }: LiveView): HTMLElement {
  const rows = status.processes.flatMap((process): Child[][] => {
    const gpu = gpus.find(({ id }) => id === process.gpu);
    return gpu ? [[make("span.label", swatch(gpu.colour), gpu.title), `${process.pid}`,
      process.user, process.part, units.bytes.format(process.memory_bytes), process.cpus,
      make("span.code", process.command)]] : [];
  });
  const shown = areMany(gpus) ? 8 : 100;
  const more = rows.length - shown;
  return card("Processes",
    rows.length ? table(["GPU", ">PID", "User", "Part", ">Memory", "CPUs", "Command"],
      rows.slice(0, shown)) : make("span.faint", "None was seen on a GPU."),
    more > 0 && make("p.faint", `and ${more} more${areMany(gpus) ? "; choose a host" : ""}`));
}

export const processes = () => stack((view) => [processCard(view)]);
