// The panels that answer "is my job using the GPUs well?".
import { type Gauge, type Level, hostGrid, levelMeter, levels } from "./bars";
import { type Child, card, make, swatch, table, update } from "../common/dom";
import { findingBox, noteBoxes } from "../common/findings";
import * as units from "../common/units";
import type { Process } from "../common/store";
import { type LiveView, type Panel, type StyledDevice, areMany } from "../common/view";

export const use: Gauge = { metric: "util_pct", unit: units.percent };
export const memory: Gauge =
  { metric: "mem_used_bytes", unit: units.bytes, limit: "mem_total_bytes" };
export const power: Gauge = { metric: "power_w", unit: units.watts, limit: "power_limit_w" };

const numeric = (heading: string) => make("span.number", heading);

function stack(build: (view: LiveView) => Child[]): Panel {
  const element = make(".stack");
  return { element, draw: (view) => update(element, build(view)) };
}

export const verdict = () => stack(({ status }) =>
  [make(`h1.${status.tone}`, status.verdict), status.caveats && make("p.faint", status.caveats)]);

/** With a host chosen, only the findings and notes that are about it, or about no host. */
export const findings = () => stack(({ status, host }) => {
  const own = status.findings.filter(({ hosts }) => !host || !hosts.length || hosts.includes(host));
  const others = status.findings.length - own.length;
  return [...own.map((each) => findingBox(each)),
    others > 0 && make("p.note", `${others} more finding${others > 1 ? "s are" : " is"} about ` +
      "other hosts."),
    ...noteBoxes(status.notes.filter((note) => !host || !note.host || note.host === host),
      [...status.gpus, ...status.hosts])];
});

export function tiles(): Panel {
  const element = make(".tiles");
  return {
    element,
    latest: ["util_pct", "mem_used_bytes", "mem_total_bytes", "power_w", "power_limit_w", "temp_c",
      "cpu_pct"],
    draw({ store, status, gpus, hosts, isPaused }) {
      const counted = gpus.some((gpu) => gpu.in_job) ? gpus.filter((gpu) => gpu.in_job) : gpus;
      const when = status.state === "finished" ? "on average" : isPaused ? "when paused" : "now";
      const tile = (title: string, devices: StyledDevice[], { metric, unit, limit }: Gauge,
        combine: (values: units.Value[]) => units.Value) => {
        const known = devices.filter((device) => store.value(device, metric) != null);
        const of = (name: string) => known.map((device) => store.value(device, name));
        const most = limit && !of(limit).includes(null) ? units.sum(of(limit)) : null;
        const noun = `${devices === hosts ? "host" : "GPU"}${devices.length === 1 ? "" : "s"}`;
        return make(".card.tile", make("h2", title), make("b", unit.format(combine(of(metric)))),
          make("span.faint", most != null ? `of ${unit.format(most)}` : known.length > 0 && when),
          known.length < devices.length ? make("span.partial",
            `${known.length ? "only " : ""}${known.length} of ${devices.length} ${noun} known`)
            : make("span.faint", `${devices.length} ${noun}`));
      };

      update(element, [
        tile("GPU use", counted, use, units.mean),
        tile("GPU memory", counted, memory, units.sum),
        tile("GPU power", counted, power, units.sum),
        tile("Hottest GPU", counted, { metric: "temp_c", unit: units.celsius }, units.greatest),
        tile("Host CPU", hosts, { metric: "cpu_pct", unit: units.percent }, units.mean)]);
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
      make("span.faint", gpu.name ?? "", gpu.mig && " (MIG)", !gpu.in_job && " (not this job's)"),
      ...columns.map(({ gauge, all }) => make(all[i]?.isOld ? ".level.old" : ".level",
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
    : table(["GPU", "Name", "Use", "Memory", "Power", numeric("Temp"), "Throttled by"],
      gpuRows(view)))]),
});

function processCard({ status, store, gpus }: LiveView): HTMLElement {
  const hasRanks = status.processes.some(({ part }) => part);
  const ifRanks = (text: Process["part"]) => (hasRanks ? [text] : []);
  const rows = status.processes.flatMap((process): Child[][] => {
    const gpu = gpus.find(({ id }) => id === process.gpu);
    return gpu ? [[make("span.label", swatch(gpu.colour), gpu.title,
      store.age(gpu) != null && make("span.old", " when last read")), `${process.pid}`,
      process.user, ...ifRanks(process.part), units.bytes.format(process.memory_bytes),
      process.cpus, make("span.code", process.command)]] : [];
  });
  const headings = ["GPU", numeric("PID"), "User", ...ifRanks("Rank or executor"),
    numeric("Memory"), "May run on CPUs", "Command"];
  const shown = areMany(gpus) ? 8 : 100;
  const more = rows.length - shown;
  return card("Processes",
    rows.length ? table(headings, rows.slice(0, shown))
      : make("span.faint", "None was seen on a GPU."),
    more > 0 && make("p.faint", `and ${more} more${areMany(gpus) ? "; choose a host" : ""}`));
}

export const processes = () => stack((view) => [processCard(view)]);
