// One uPlot on the page's time axis. All of a page's plots share their cursor and their zoom.
import uPlot from "uplot";
import { make, onWidth } from "./dom";
import { themed } from "./theme";
import { type Unit, type Value, duration, timeOfDay } from "./units";
import type { View } from "./view";

export const FONT = "11px system-ui, sans-serif";
export const AXIS_WIDTH = 76;
export const RIGHT_MARGIN = 26;

const TICK_SPACE = 95;
const TIME_STEPS = [
  ...[-8, -7, -6, -5, -4, -3, -2, -1, 0].flatMap((power) =>
    [1, 2, 5].map((digit) => Number(`${digit}e${power}`))),
  10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800, 2592000, 3e7];
const BINARY_STEPS = Array.from({ length: 56 }, (_, power) => 2 ** power);

/** The time of day for a running job, and the time since the start for a finished one. */
export function timeLabel({ origin }: View, time: number, step: number): string {
  const decimals = Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0);
  if (origin == null)
    return timeOfDay(time, Math.min(decimals, 3));
  return step >= 60 && time - origin >= 600 ? duration(time - origin)
    : `${(time - origin).toFixed(decimals)} s`;
}

/** Each tick's time and label, for an axis so many pixels wide. */
export function timeTicks(view: View, width: number): [number, string][] {
  const { origin = 0, span: [from, to] } = view;
  const step = TIME_STEPS.find((each) => each / (to - from) * width >= TICK_SPACE) ?? to - from;
  const first = Math.ceil((from - origin) / step - 1e-3);
  return Array.from({ length: Math.floor((to - origin) / step) - first + 1 }, (_, i) => {
    const time = origin + (first + i) * step;
    return [time, timeLabel(view, time, step)];
  });
}

export function valueAxis(unit: Unit): uPlot.Axis {
  return {
    values: (_, splits) => splits.map(unit.format),
    space: 28,
    ...(unit.binary ? { incrs: BINARY_STEPS } : {}),
  };
}

export interface Shape {
  /** The plot is made anew when this changes. */
  key: string;
  height: number;
  series: uPlot.Series[];
  axis: uPlot.Axis;
  range: uPlot.Range.Function;
  paint?: (plot: uPlot) => void;
}

export class Plot {
  element = make(".plot");
  private plot?: uPlot;
  private key = "";

  constructor(private view: () => View, private onCursor: () => void) {
    onWidth(this.element, (width) => this.plot?.setSize({ width, height: this.plot.height }));
    this.element.ondblclick = () => view().zoom(null);
  }

  /** The slot under the cursor, here or in another plot. */
  get slot(): number | null {
    return this.plot?.cursor.idx ?? null;
  }

  /** How far down the pointer is, from 0 to 1, if it is over this plot. */
  get depth(): number | null {
    const over = this.plot?.over;
    return over?.matches(":hover") ? (this.plot?.cursor.top ?? 0) / over.clientHeight : null;
  }

  draw(shape: Shape, columns: Value[][]): void {
    const { times } = this.view();
    const data: uPlot.AlignedData =
      [times, ...columns.map((column) => times.map((_, slot) => column[slot] ?? null))];

    if (this.key === shape.key)
      return this.plot?.setData(data);
    this.key = shape.key;
    this.plot?.destroy();
    this.plot = new uPlot(this.options(shape), data, this.element);
  }

  private zoomToSelection(plot: uPlot): void {
    const { left, width } = plot.select;
    if (width > 4)
      this.view().zoom([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  }

  private options(shape: Shape): uPlot.Options {
    const look: uPlot.Axis = {
      font: FONT,
      stroke: () => themed("faint"),
      grid: { stroke: () => themed("grid"), width: 1 },
      ticks: { show: false },
    };
    const ticks = (plot: uPlot) => timeTicks(this.view(), plot.width - AXIS_WIDTH - RIGHT_MARGIN);
    const timeAxis: uPlot.Axis = {
      size: 26,
      splits: (plot) => ticks(plot).map(([time]) => time),
      values: (plot) => ticks(plot).map(([, text]) => text),
    };
    return {
      width: this.element.clientWidth || 300,
      height: shape.height,
      padding: [10, RIGHT_MARGIN, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false },
        sync: { key: "time", filters: { pub: (type) => type === "mousemove" } },
      },
      scales: { x: { time: false, range: () => this.view().span }, y: { range: shape.range } },
      axes: [{ ...look, ...timeAxis }, { ...look, size: AXIS_WIDTH, ...shape.axis }],
      series: [{}, ...shape.series],
      hooks: {
        setCursor: [() => this.onCursor()],
        setSelect: [(plot) => this.zoomToSelection(plot)],
        draw: [(plot) => shape.paint?.(plot)],
      },
    };
  }
}
