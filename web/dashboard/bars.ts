// Panels of the latest readings: a bar for each device or, for many, a grid with a row per host.
import { card, make, meter, swatch, update } from "../common/dom";
import { shortHosts } from "../common/names";
import { heatColour, loadColour } from "../common/theme";
import { type Unit, type Value, duration, greatest, mean, percent, sum } from "../common/units";
import { type Panel, type StyledDevice, type View, areMany, byHost } from "../common/view";

const HOST_WIDTH = 20;

export interface Gauge {
  metric: string;
  unit: Unit;
  /** The metric at which a bar is full. */
  limit?: string;
}

export interface Level {
  /** Unknown if it is old. */
  value: Value;
  share: Value;
  text: string;
  isOld: boolean;
}

export function levels(view: View, devices: StyledDevice[],
  { metric, unit, limit }: Gauge): Level[] {
  const peak = limit || unit.full ? null
    : greatest(devices.map((device) => greatest(view.store.history(device, metric))));
  return devices.map((device) => {
    const [value, age] = [view.store.lastValue(device, metric), view.store.age(device)];
    const most = limit ? view.store.lastValue(device, limit) : null;
    const full = unit.full ?? most ?? (limit ? null : Math.max(peak ?? 0, unit.least));
    return {
      value: age ? null : value,
      share: value == null || !full ? null : value / full,
      text: unit.format(value) + (value == null ? "" : age ? `, ${duration(age)} ago`
        : most ? ` of ${unit.format(most)}` : ""),
      isOld: age != null,
    };
  });
}

export function levelMeter({ share, isOld }: Level, gauge: Gauge, colour: string): HTMLElement {
  return meter(share, isOld ? "var(--old)"
    : gauge.unit === percent ? loadColour(share ?? 0) : colour);
}

function bar(title: string, colour: string, level: Level, gauge: Gauge): HTMLElement {
  return make(level.isOld ? ".bar.old" : ".bar",
    make("span.label", colour && swatch(colour), title),
    levelMeter(level, gauge, colour), make("b.number", level.text));
}

export function hostGrid(view: View, devices: StyledDevice[], gauge: Gauge): HTMLElement {
  const all = levels(view, devices, gauge);
  const short = shortHosts(devices.map(({ host }) => host), HOST_WIDTH);
  const rows = [...byHost(devices)].map(([host, own]) => {
    const theirs = own.map((device) => all[devices.indexOf(device)] as Level);
    const cells = theirs.map(({ share, text, isOld }, i) => {
      const cell = make(share == null || isOld ? "i.cell.unknown" : "i.cell");
      cell.style.backgroundColor = share == null || isOld ? "" : heatColour(share);
      cell.title = `${own[i]?.title}: ${text}`;
      return cell;
    });
    const overall = (gauge.unit.full ? mean : sum)(theirs.map(({ value }) => value));
    const isSilent = theirs.every(({ isOld }) => isOld);
    const isPartial = overall != null && theirs.some(({ value }) => value == null);
    const row = make(isSilent ? "button.host.old" : "button.host", make("span.label", short(host)),
      make("span.cells", ...cells),
      make("b.number", isSilent ? "silent" : gauge.unit.format(overall), isPartial && "?"));
    row.title = isPartial ? `${host}: some GPUs are unknown` : host;
    row.onclick = () => view.chooseHost(host);
    return row;
  });
  const grid = make(".grid", ...rows);
  grid.style.setProperty("--name",
    `${Math.max(...devices.map(({ host }) => short(host).length))}ch`);
  return grid;
}

export function bars(title: string, kind: "gpus" | "hosts", gauge: Gauge): Panel {
  const body = make(".bars");
  return {
    element: card(title, body),
    latest: [gauge.metric, gauge.limit ?? gauge.metric],
    draw(view) {
      const devices = view[kind];
      const all = levels(view, devices, gauge);
      update(body, devices.length === 0 ? [make("span.faint", "None is being read.")]
        : areMany(devices) ? [hostGrid(view, devices, gauge)]
          : devices.map((device, i) => bar(device.title, device.colour, all[i] as Level, gauge)));
    },
  };
}

export function cores(): Panel {
  const body = make(".bars.cores");
  const gauge = { metric: "cpu_pct", unit: percent };
  return {
    element: card("Each core", body),
    latest: ["cores"],
    draw({ store, hosts, isPaused }) {
      update(body, store.cores.map((value, core) => bar(`CPU ${core}`, "",
        { value, share: value && value / 100, text: percent.format(value), isOld: false }, gauge)));
      if (store.cores.length === 0)
        body.append(make("span.faint", isPaused ? "Not kept for the past: resume to see them."
          : hosts.length > 1 ? "Choose a host." : "Unknown."));
    },
  };
}
