// One uPlot on the page's time axis. All of a page's plots share their cursor and their zoom.
import uPlot from "uplot";
import { make, onKeys, onWidth } from "./dom";
import { AXIS_WIDTH, RIGHT_MARGIN, Surface } from "./surface";
import { themed } from "./theme";
import { type Unit, type Value, duration, timeOfDay } from "./units";
import type { View } from "./view";

export const FONT = "11px system-ui, sans-serif";

const TICK_SPACE = 95;
const CURSOR_STEPS = 60;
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
  /** Of a heat map. */
  rows?: number;
  series: uPlot.Series[];
  axis: uPlot.Axis;
  range: uPlot.Range.Function;
  paint?: (plot: uPlot) => void;
}

export class Plot {
  private frame = make(".plot");
  surface: Surface;
  private plot?: uPlot;
  private key = "";
  private rows = 1;
  /** The row that the keys have chosen. */
  private row?: number;
  onEnter?: () => void;

  constructor(title: string, private view: () => View, private onCursor: () => void) {
    this.surface = new Surface(view, this.frame);
    onWidth(this.frame, (width) => {
      if (!this.plot)
        return;
      this.plot.setSize({ width, height: this.plot.height });
      this.surface.drawMark();
    });
    onKeys(this.frame, `${title}. The arrow keys read its values.`, {
      ArrowLeft: () => this.moveCursor(-1, 0), ArrowRight: () => this.moveCursor(1, 0),
      ArrowUp: () => this.moveCursor(0, -1), ArrowDown: () => this.moveCursor(0, 1),
      Enter: () => this.onEnter?.(),
    });
    this.frame.addEventListener("pointermove", () => (this.row = undefined));
    this.frame.onblur = () => {
      this.row = undefined;
      this.plot?.setCursor({ left: -10, top: -10 });
    };
  }

  /** The slot under the cursor, here or in another plot. */
  get slot(): number | null {
    return this.plot?.cursor.idx ?? null;
  }

  /** How far down the chosen row or the pointer is, from 0 to 1, if either is in this plot. */
  get depth(): number | null {
    const over = this.plot?.over;
    if (this.row != null)
      return (this.row + 0.5) / this.rows;
    return over?.matches(":hover") ? (this.plot?.cursor.top ?? 0) / over.clientHeight : null;
  }

  draw(shape: Shape, columns: Value[][]): void {
    const { times } = this.view();
    const data: uPlot.AlignedData =
      [times, ...columns.map((column) => times.map((_, slot) => column[slot] ?? null))];

    this.surface.drawMark();
    if (this.key === shape.key)
      return this.plot?.setData(data);
    [this.key, this.rows] = [shape.key, shape.rows ?? 1];
    this.plot?.destroy();
    this.plot = new uPlot(this.options(shape), data, this.frame);
  }

  private moveCursor(along: number, down: number): void {
    const { width } = this.surface;
    const { left = -1 } = this.plot?.cursor ?? {};
    const next = left < 0 ? width / 2 : left + along * width / CURSOR_STEPS;

    this.row = Math.min(Math.max(this.row == null ? 0 : this.row + down, 0), this.rows - 1);
    this.plot?.setCursor({ left: Math.min(Math.max(next, 0), width - 1), top: 1 });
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
      width: this.frame.clientWidth || 300,
      height: shape.height,
      padding: [10, RIGHT_MARGIN, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: false, y: false, setScale: false },
        bind: { mousedown: () => null, dblclick: () => null },
        sync: { key: "time", filters: { pub: (type) => type === "mousemove" } },
      },
      scales: { x: { time: false, range: () => this.view().span }, y: { range: shape.range } },
      axes: [{ ...look, ...timeAxis }, { ...look, size: AXIS_WIDTH, ...shape.axis }],
      series: [{}, ...shape.series],
      hooks: {
        setCursor: [() => this.onCursor()],
        draw: [(plot) => shape.paint?.(plot)],
      },
    };
  }
}
