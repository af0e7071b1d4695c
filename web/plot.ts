// One uPlot on the page's time axis. All of a page's plots share their cursor and their zoom.
import uPlot from "uplot";
import { make, onWidth } from "./dom";
import { themed } from "./theme";
import { type Unit, type Value, duration, timeOfDay } from "./units";
import type { View } from "./view";

export const FONT = "11px system-ui, sans-serif";
export const AXIS_WIDTH = 76;

const TIME_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60,
  120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800, 2592000, 31536000];
const BINARY_STEPS = Array.from({ length: 56 }, (_, power) => 2 ** power);

function isClock(view: View): boolean {
  return view.status.dated && view.status.state !== "finished";
}

/** A time of day while it goes on, and afterwards the time since the start. */
export function timeLabel(view: View, time: number, step: number): string {
  const decimals = Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0);
  const elapsed = time - (view.times[0] ?? 0);
  return isClock(view) ? timeOfDay(time, decimals)
    : step >= 60 && elapsed >= 600 ? duration(elapsed) : `${elapsed.toFixed(decimals)} s`;
}

function ticks(view: View, from: number, to: number, step: number): number[] {
  const origin = isClock(view) ? 0 : view.times[0] ?? 0;
  const first = Math.ceil((from - origin) / step - 1e-3);
  return Array.from({ length: Math.floor((to - origin) / step) - first + 1 },
    (_, i) => origin + (first + i) * step);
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
    const timeAxis: uPlot.Axis = {
      size: 26,
      space: 85,
      incrs: TIME_STEPS,
      splits: (_, __, from, to, step) => ticks(this.view(), from, to, step),
      values: (_, splits, __, ___, step) => splits.map((at) => timeLabel(this.view(), at, step)),
    };
    return {
      width: this.element.clientWidth || 300,
      height: shape.height,
      padding: [10, 26, 0, 0],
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
