// Panels of time series: a line for each or, for many series, a heat map.
import { card, make, swatch, update } from "./dom";
import { type Row, type Shade, heatShape } from "./heat";
import { Plot, type Shape, timeLabel, valueAxis } from "./plot";
import { MOST_LINES, heatColour, nthColour } from "./theme";
import {
  HARMFUL_THROTTLING, type Unit, type Value, duration, greatest, mean, throttling,
} from "./units";
import type { Panel, StyledDevice, View } from "./view";

export interface Line extends Row {
  colour: string;
  value: Value;
  host?: string;
  /** Seconds, if `value` is the last that was read, and old. */
  age?: Value;
  /** For a total that lacks some of its devices: how many it has, in a slot or at present. */
  partial?: (slot: number | null) => string;
}

export interface Source {
  metrics: string[];
  lines(view: View): Line[];
  /** Where the axis should end, such as the size of the memory. */
  limit?(view: View): Value;
}

const DOUBLE_CLICK_MS = 400;

type Kind = "gpus" | "hosts";

/** A line for each device. */
export function each(kind: Kind, metric: string, limit?: string): Source {
  const line = (view: View, device: StyledDevice): Line => ({
    ...device,
    group: view[kind].length > MOST_LINES ? device.host : device.title,
    value: view.store.lastValue(device, metric),
    age: view.store.age(device),
    history: view.store.history(device, metric),
  });
  return {
    metrics: limit ? [metric, limit] : [metric],
    lines: (view) => view[kind].map((device) => line(view, device)),
    limit: (view) =>
      greatest(view[kind].map((device) => view.store.lastValue(device, limit ?? ""))),
  };
}

/** A line for each metric, over all the devices. While some are unknown, it is a dashed one. */
export function together(kind: Kind, combine: (values: Value[]) => Value,
  metrics: Record<string, string>): Source {
  const lines = (view: View, title: string, metric: string, nth: number): Line[] => {
    const devices = view[kind];
    const histories = devices.map((device) => view.store.history(device, metric));
    // A total must not dip because one device's latest reading is still on its way.
    const last = Math.min(...devices.filter((device) => !view.store.age(device))
      .map((device) => lastKnown(view.store.history(device, metric)))
      .filter((slot) => slot >= 0 && (view.times.length - slot) * view.store.step < 10));
    const latest = devices.map((device) => view.store.value(device, metric));
    const inSlot = (slot: number) => histories.map((history) => history[slot] ?? null);
    const known = (slot: number | null) => `${(slot == null ? latest : inSlot(slot))
      .filter((value) => value != null).length} of ${devices.length}`;
    const line = (partial: boolean): Line => {
      const total = (values: Value[]) =>
        (values.includes(null) === partial ? combine(values) : null);
      return {
        title: partial ? `${title}, with some unknown` : title,
        group: title,
        partial: partial ? known : undefined,
        colour: nthColour(10 + 2 * nth),
        value: total(latest),
        history: view.times.map((_, slot) => (slot > last ? null : total(inSlot(slot)))),
      };
    };
    const drawn = [line(false), line(true)].filter(({ history }) => lastKnown(history) >= 0);
    return drawn.length > 0 ? drawn : [line(false)];
  };
  return {
    metrics: Object.values(metrics),
    lines: (view) => Object.entries(metrics).flatMap(([title, metric], nth) =>
      lines(view, title, metric, nth)),
  };
}

function lastKnown(history: Value[]): number {
  let slot = history.length - 1;
  while (slot >= 0 && history[slot] == null)
    slot--;
  return slot;
}

const throttleShade: Shade = (bits) =>
  bits & HARMFUL_THROTTLING ? [212, 61, 81] : bits & 0x04 ? [224, 176, 30] : [150, 190, 170];

class Chart implements Panel<View> {
  element: HTMLElement;
  history: string[];
  private view!: View;
  private lines: Line[] = [];
  private top = 1;
  /** Once there has been a reading, the chart stays, even over a span that has none. */
  private isReported = false;
  private legend = make(".legend");
  private plot: Plot;

  constructor(title: string, private unit: Unit, private source: Source) {
    this.plot = new Plot(title, () => this.view, () => this.drawLegend());
    this.element = card(title, this.legend, this.plot.surface.element);
    this.history = source.metrics;

    let timer = 0;
    this.plot.surface.onClick = () => {
      const host = this.hoveredHost();
      clearTimeout(timer);
      if (host)
        timer = setTimeout(() => this.view.chooseHost(host), DOUBLE_CLICK_MS);
    };
    this.plot.onEnter = () => {
      const host = this.hoveredHost();
      if (host)
        this.view.chooseHost(host);
    };
    this.element.addEventListener("dblclick", () => clearTimeout(timer));
  }

  draw(view: View): void {
    this.view = view;
    this.lines = this.source.lines(view);
    const most = greatest(this.lines.map((line) => greatest(line.history)));
    this.top = this.unit.full ??
      Math.max(1.08 * (most ?? 0), this.source.limit?.(view) ?? 0, this.unit.least);
    this.isReported ||= most != null;
    this.plot.surface.element.hidden = !this.isReported;
    if (this.isReported && this.isHeat())
      this.plot.draw(heatShape(() => ({ rows: this.lines, shade: this.shade() })), [[]]);
    else if (this.isReported)
      this.plot.draw(this.lineShape(), this.lines.map((line) => line.history));
    this.drawLegend();
  }

  private isHeat(): boolean {
    return this.lines.length > MOST_LINES || this.unit === throttling;
  }

  private shade(): Shade {
    const shades = Array.from({ length: 65 },
      (_, i) => heatColour(i / 64).match(/\d+/g)?.map(Number));
    return this.unit === throttling ? throttleShade
      : (value) => shades[Math.min(Math.round(64 * value / this.top), 64)];
  }

  private lineShape(): Shape {
    return {
      key: this.lines.map((line) => line.title + line.colour).join(),
      height: 170,
      axis: valueAxis(this.unit),
      range: () => [0, this.top],
      series: this.lines.map(({ colour, partial }) => ({
        stroke: colour,
        dash: partial ? [4, 4] : [],
        width: 1.5,
        fill: this.lines.length <= 2 && !partial ? `${colour}1c` : undefined,
        points: { show: this.view.finished && this.view.times.length < 3 },
      })),
    };
  }

  private hovered(): Line | undefined {
    return this.lines[Math.floor((this.plot.depth ?? -1) * this.lines.length)];
  }

  private hoveredHost(): string | undefined {
    return this.lines.length > MOST_LINES ? this.hovered()?.host : undefined;
  }

  private key(): HTMLElement {
    if (this.unit === throttling)
      return make("span", swatch("#96beaa"), "none ", swatch("#e0b01e"), "power cap ",
        swatch("#d43d51"), "heat or hardware; blank is unknown");
    const ramp = make("i.ramp");
    ramp.style.background = `linear-gradient(90deg, ${[0, 0.25, 0.5, 0.75, 1].map(heatColour)})`;
    return make("span", this.unit.format(0), ramp, this.unit.format(this.top),
      make("span.faint", "; blank is unknown"));
  }

  /** The present value or, for a finished job, the mean of what is in view. */
  private figure({ value, history, age }: Line): string {
    const { finished, isZoomed, times, store: { step }, span: [from, to] } = this.view;

    if (age && value != null)
      return `${this.unit.format(value)}, ${duration(age)} ago`;
    return this.unit.format(!finished || !isZoomed ? value : mean(history.filter((_, slot) =>
      (times[slot] ?? NaN) + step > from && (times[slot] ?? NaN) <= to)));
  }

  private drawLegend(): void {
    const { slot } = this.plot;
    const time = slot == null ? undefined : this.view.times[slot];
    const chip = (line: Line) => make(line.age && slot == null ? "span.chip.old" : "span.chip",
      swatch(line.colour), `${line.title} `,
      make("b", slot == null ? this.figure(line) : this.unit.format(line.history[slot])),
      (slot == null ? !this.view.finished && line.value != null : line.history[slot] != null) &&
        line.partial && ` from ${line.partial(slot)}`);
    const hovered = this.hovered();
    const means = this.view.isZoomed ? "means of what is in view" : "means";

    if (!this.isReported && this.lines.every((line) => line.value == null))
      update(this.legend, [make("span.faint", "Unknown: this is not reported here.")]);
    else
      update(this.legend, [
        ...(this.isHeat() ? [this.key(), hovered && chip(hovered)] : this.lines.map(chip)),
        make("span.faint.when", time != null ? timeLabel(this.view, time, this.view.store.step)
          : this.view.finished && !this.isHeat() ? means : "")]);
  }
}

export function chart(title: string, unit: Unit, source: Source): Panel<View> {
  return new Chart(title, unit, source);
}
