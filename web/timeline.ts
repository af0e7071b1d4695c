// The timeline: a track for each thread and GPU stream, on the charts' time axis.
import { fill, make, onWidth } from "./dom";
import { type Slice, type Track, firstFrom } from "./slices";
import { type Painter, ROW_HEIGHT, paintRow } from "./paint";
import { AXIS_WIDTH, FONT, RIGHT_MARGIN, timeTicks } from "./plot";
import { themed } from "./theme";
import { bytes, duration } from "./units";
import type { View } from "./view";

const TITLE_HEIGHT = 22;
const AXIS_HEIGHT = 20;
const HEIGHT_MAX = 520;
const FOLDED_ROWS = 6;

interface TrackLayout {
  track: Track;
  top: number;
  rows: Slice[][];
}

function describe(slice: Slice): HTMLElement[] {
  const length = duration(slice.end - slice.start);
  const facts = slice.count > 1
    ? [`the longest of ${slice.count} ${slice.kind} events in ${length}`]
    : [slice.kind, length, slice.shape];
  return [make("b", slice.name), make("div",
    [...facts, slice.bytes >= 0 && bytes.format(slice.bytes), `at ${slice.start.toFixed(6)} s`]
      .filter(Boolean).join(" · "))];
}

export class Timeline {
  matches?: (name: string) => boolean;
  private canvas = make("canvas") as HTMLCanvasElement;
  private spacer = make("div");
  private scroller = make(".tracks", this.canvas, this.spacer);
  private tip = make(".tip");
  element = make(".timeline", this.scroller, this.tip);
  private view!: View;
  private tracks: Track[] = [];
  private layouts: TrackLayout[] = [];
  private unfolded = new Set<string>();
  private dragged?: [number, number];

  constructor() {
    const { canvas } = this;
    this.tip.hidden = true;
    this.scroller.onscroll = () => this.paint();
    onWidth(this.element, () => this.paint());
    canvas.onpointerdown = (event) => {
      this.dragged = [event.offsetX, event.offsetX];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => this.onPointerMove(event);
    canvas.onpointerup = (event) => this.onPointerUp(event);
    canvas.onpointerleave = () => (this.tip.hidden = true);
    canvas.ondblclick = () => this.view.zoom(null);
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  draw(view: View, tracks: Track[]): void {
    [this.view, this.tracks] = [view, tracks];
    this.paint();
  }

  private get width(): number {
    return this.element.clientWidth - AXIS_WIDTH - RIGHT_MARGIN;
  }

  private timeAt(x: number): number {
    const [from, to] = this.view.span;
    return from + (to - from) * (x - AXIS_WIDTH) / this.width;
  }

  private layoutAt(y: number): [TrackLayout | undefined, number] {
    const depth = y - AXIS_HEIGHT + this.scroller.scrollTop;
    const layout = this.layouts.filter(({ top }) => top <= depth).pop();
    return [layout, Math.floor((depth - (layout?.top ?? 0) - TITLE_HEIGHT) / ROW_HEIGHT)];
  }

  private onWheel(event: WheelEvent): void {
    const [from, to] = this.view.span;
    const sideways = event.shiftKey ? event.deltaX + event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
    const at = this.timeAt(event.offsetX);
    const factor = event.ctrlKey ? Math.exp(event.deltaY / 200) : 1;
    const shift = sideways * (to - from) / this.width;

    if (!event.ctrlKey && !sideways)
      return;
    event.preventDefault();
    this.view.zoom([at + (from - at) * factor + shift, at + (to - at) * factor + shift]);
  }

  private onPointerMove(event: PointerEvent): void {
    const [layout, index] = this.layoutAt(event.offsetY);
    const row = layout?.rows[index] ?? [];
    const inside = row[firstFrom(row, this.timeAt(event.offsetX))];
    const slice = inside && inside.start <= this.timeAt(event.offsetX) ? inside
      : row[firstFrom(row, this.timeAt(event.offsetX - 2))];

    this.tip.hidden = !slice || slice.start > this.timeAt(event.offsetX + 2) ||
      Boolean(this.dragged);
    if (slice && !this.tip.hidden) {
      fill(this.tip, describe(slice));
      const left = Math.min(event.offsetX + 12, this.element.clientWidth - this.tip.offsetWidth);
      this.tip.style.translate = `${Math.max(left, 0)}px ${event.offsetY + 18}px`;
    }
    if (this.dragged) {
      this.dragged[1] = event.offsetX;
      this.paint();
    }
  }

  private onPointerUp(event: PointerEvent): void {
    const [a = 0, b = 0] = this.dragged ?? [];
    const [layout, row] = this.layoutAt(event.offsetY);

    this.dragged = undefined;
    if (Math.abs(a - b) > 4)
      this.view.zoom([this.timeAt(Math.min(a, b)), this.timeAt(Math.max(a, b))]);
    else if (layout && row < 0 && !this.unfolded.delete(layout.track.title))
      this.unfolded.add(layout.track.title);
    this.paint();
  }

  /** Returns the height of all the tracks. */
  private arrange(): number {
    let top = 0;
    this.layouts = this.tracks.map((track) => {
      const rows = track.rows.slice(0, this.unfolded.has(track.title) ? undefined : FOLDED_ROWS);
      const layout = { track, top, rows };
      top += TITLE_HEIGHT + rows.length * ROW_HEIGHT;
      return layout;
    });
    return top;
  }

  private paintAxis({ context, span: [from, to], left, width }: Painter, height: number): void {
    context.clearRect(0, 0, left + width + RIGHT_MARGIN, AXIS_HEIGHT);
    context.globalCompositeOperation = "destination-over";
    context.textAlign = "center";
    for (const [time, text] of timeTicks(this.view, width)) {
      const x = Math.round(left + (time - from) / (to - from) * width);
      context.fillStyle = themed("faint");
      context.fillText(text, x, 13);
      context.fillStyle = themed("grid");
      context.fillRect(x, AXIS_HEIGHT, 1, height);
    }
    context.globalCompositeOperation = "source-over";
  }

  private paintTrack(painter: Painter, { track, rows }: TrackLayout, y: number): void {
    const hidden = track.rows.length - rows.length;
    const fold = hidden ? `  ▸ ${hidden} more rows` : rows.length > FOLDED_ROWS ? "  ▾" : "";

    painter.context.fillStyle = themed("ink");
    painter.context.fillText(track.title + fold, 0, y + TITLE_HEIGHT - 6);
    rows.forEach((row, i) => paintRow(painter, row, y + TITLE_HEIGHT + i * ROW_HEIGHT));
  }

  private paint(): void {
    const whole = this.arrange() + AXIS_HEIGHT;
    const [width, height] = [this.scroller.clientWidth, Math.min(whole, HEIGHT_MAX)];
    const context = this.canvas.getContext("2d");
    if (!context || !this.view || this.width <= 0)
      return;

    this.spacer.style.height = `${whole - height}px`;
    this.scroller.style.height = this.canvas.style.height = `${height}px`;
    [this.canvas.width, this.canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FONT;
    const painter =
      { context, span: this.view.span, left: AXIS_WIDTH, width: this.width, matches: this.matches };
    for (const layout of this.layouts) {
      const y = AXIS_HEIGHT + layout.top - this.scroller.scrollTop;
      if (y < height && y + TITLE_HEIGHT + layout.rows.length * ROW_HEIGHT > 0)
        this.paintTrack(painter, layout, y);
    }
    this.paintAxis(painter, height);
    context.fillStyle = "rgb(120 150 190 / 25%)";
    if (this.dragged)
      context.fillRect(this.dragged[0], 0, this.dragged[1] - this.dragged[0], height);
  }
}
