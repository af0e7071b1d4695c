// Panels of the latest readings: a bar for each device or, for many, a grid with a row per host.
import { card, make, meter, swatch, update } from "./dom";
import { heatColour, loadColour } from "./theme";
import { type Unit, type Value, greatest, mean, percent, sum } from "./units";
import { type Panel, type StyledDevice, type View, areMany, byHost } from "./view";

export interface Gauge {
  metric: string;
  unit: Unit;
  /** The metric at which a bar is full. */
  limit?: string;
}

export interface Level {
  value: Value;
  share: Value;
  text: string;
}

export function levels(view: View, devices: StyledDevice[],
  { metric, unit, limit }: Gauge): Level[] {
  const peak = limit || unit.full ? null
    : greatest(devices.map((device) => greatest(view.store.history(device, metric))));
  return devices.map((device) => {
    const value = view.store.value(device, metric);
    const most = limit ? view.store.value(device, limit) : null;
    const full = unit.full ?? most ?? (limit ? null : Math.max(peak ?? 0, unit.least));
    return {
      value,
      share: value == null || !full ? null : value / full,
      text: unit.format(value) + (value != null && most ? ` of ${unit.format(most)}` : ""),
    };
  });
}

export function levelMeter({ share }: Level, gauge: Gauge, colour: string): HTMLElement {
  return meter(share, gauge.unit === percent ? loadColour(share ?? 0) : colour);
}

function bar(title: string, colour: string, level: Level, gauge: Gauge): HTMLElement {
  return make(".bar", make("span.label", colour && swatch(colour), title),
    levelMeter(level, gauge, colour), make("b.number", level.text));
}

export function hostGrid(view: View, devices: StyledDevice[], gauge: Gauge): HTMLElement {
  const all = levels(view, devices, gauge);
  const rows = [...byHost(devices)].map(([host, own]) => {
    const theirs = own.map((device) => all[devices.indexOf(device)] as Level);
    const cells = theirs.map(({ share, text }, i) => {
      const cell = make(share == null ? "i.cell.unknown" : "i.cell");
      cell.style.backgroundColor = share == null ? "" : heatColour(share);
      cell.title = `${own[i]?.title}: ${text}`;
      return cell;
    });
    const overall = (gauge.unit.full ? mean : sum)(theirs.map(({ value }) => value));
    const row = make("button.host", make("span.label", host), make("span.cells", ...cells),
      make("b.number", gauge.unit.format(overall)));
    row.onclick = () => view.chooseHost(host);
    return row;
  });
  return make(".grid", ...rows);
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
    draw({ store, hosts }) {
      update(body, store.cores.map((value, core) =>
        bar(`CPU ${core}`, "", { value, share: (value ?? 0) / 100, text: percent.format(value) },
          gauge)));
      if (store.cores.length === 0)
        body.append(make("span.faint", hosts.length > 1 ? "Choose a host." : "Unknown."));
    },
  };
}
