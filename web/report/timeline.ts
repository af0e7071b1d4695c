// The timeline's tracks: their painting, and choosing an event with the pointer or the keys.
import { type Changes, spanText } from "../common/address";
import { type Child, fill, make, onKeys, onWidth } from "../common/dom";
import { AXIS_WIDTH, type Point, Surface, stepped } from "../common/surface";
import { themed } from "../common/theme";
import { duration } from "../common/units";
import type { Span } from "../common/view";
import { causeWords } from "./data";
import { type Inspector, choosing, sliceFacts } from "./inspector";
import { type Lane, Layout, TITLE_HEIGHT } from "./lanes";
import {
  AXIS_HEIGHT, type Matcher, type Painter, ROW_HEIGHT, paintAxis, paintRow, prepare,
} from "./paint";
import type { Page, ReportView } from "./section";
import { type Slice, firstFrom } from "./slices";
import { describeShares, paintStrip, shares, spanAround } from "./strips";
import { type Event, eventKey } from "./trace";

const HEIGHT_MAX = 560;
/** For the rows that a server's detail may add. */
const SPARE_HEIGHT = 4 * ROW_HEIGHT;
const TIP_NAME_MAX = 240;

export class Timeline {
  element: HTMLElement;
  matches?: Matcher;
  private canvas = make("canvas") as HTMLCanvasElement;
  private spacer = make("div");
  private scroller = make(".tracks", this.canvas, this.spacer);
  private tip = make(".tip");
  private view!: ReportView;
  private surface = new Surface(() => this.view, this.scroller);
  private layout: Layout;
  private pointer: Point | null = null;
  private height = 0;
  private scrolledTo = new Map<string, string>();

  constructor(private page: Page, private inspector: Inspector) {
    this.layout = new Layout(page);
    this.element = make(".timeline", this.surface.element, this.tip);
    this.tip.hidden = true;
    this.scroller.onscroll = () => this.paint();
    this.surface.onHover = (point) => this.hover(point);
    this.surface.onClick = (point) => this.click(point);
    onWidth(this.element, () => this.paint());
    onKeys(this.scroller, "The timeline. The arrow keys choose an event.", {
      ArrowLeft: () => this.move(-1, 0), ArrowRight: () => this.move(1, 0),
      ArrowUp: () => this.move(0, -1), ArrowDown: () => this.move(0, 1),
      Enter: () => inspector.zoom(), l: () => inspector.follow(), m: () => inspector.measure(),
      e: () => this.toggle(inspector.event?.track.key ?? ""),
      Escape: () => page.address.set({ event: "", mark: "", why: "" }),
    });
  }

  draw(view: ReportView): void {
    const { address, report } = this.page;

    this.view = view;
    this.layout.arrange(view, address.get("open").split("_"), this.matches);
    if (!this.height || address.get("open"))
      this.height = Math.max(this.height, Math.min(HEIGHT_MAX, AXIS_HEIGHT + this.layout.height +
        (report.served && this.page.whole.resolution ? SPARE_HEIGHT : 4)));
    this.scroller.style.height = `${this.height}px`;
    this.spacer.style.height = `${Math.max(this.layout.height + AXIS_HEIGHT - this.height, 0)}px`;
    this.scrollToChoice();
    this.paint();
  }

  get hasMatch(): boolean {
    return this.layout.lanes.some((lane) => lane.hasMatch);
  }

  scrollAgain(changes: Changes): void {
    Object.keys(changes).filter((name) => changes[name])
      .forEach((name) => this.scrolledTo.delete(name));
  }

  /** How far down an event's row is, if it is shown. */
  private depthOf({ track, slice }: Event): number | undefined {
    const lane = this.layout.lanes.find(({ key }) => key === track.key);
    const row = lane?.rows.findIndex((slices) => slices.some(({ start, end, name }) =>
      start === slice.start && end === slice.end && name === slice.name));
    return lane && row != null && row >= 0 ? lane.top + TITLE_HEIGHT + row * ROW_HEIGHT : undefined;
  }

  /** Brings what has just been asked for into view: a rank, a name, or an event. */
  private scrollToChoice(): void {
    const [{ address }, { event }, { lanes }] = [this.page, this.inspector, this.layout];
    const isNew = (what: string, value: string) =>
      this.scrolledTo.get(what) !== value && Boolean(this.scrolledTo.set(what, value));
    const reveal = (top: number, height: number) => (this.scroller.scrollTop = Math.min(
      Math.max(this.scroller.scrollTop, top + height + AXIS_HEIGHT - this.height), top));

    if (isNew("rank", address.get("rank")))
      this.scroller.scrollTop =
        lanes.find(({ rank }) => `${rank}` === address.get("rank"))?.top ?? 0;
    const found = lanes.find(({ hasMatch }) => hasMatch);
    if (isNew("name", found ? address.get("name") + address.get("find") : "") && found)
      reveal(found.top, found.height);
    const depth = isNew("event", event ? eventKey(event) : "") && event && this.depthOf(event);
    if (depth)
      reveal(depth - TITLE_HEIGHT, TITLE_HEIGHT + 2 * ROW_HEIGHT);
  }

  private toggle(key: string): void {
    const open = new Set(this.page.address.get("open").split("_").filter(Boolean));
    if (!open.delete(key))
      open.add(key);
    this.page.address.set({ open: [...open].join("_") });
  }

  /** Along the chosen event's row, or to the nearest event in the next row that has one in view. */
  private move(along: number, down: number): void {
    const { event } = this.inspector;
    const [from, to] = this.view.span;
    const rows = this.layout.lanes.flatMap(({ track, rows: own }) =>
      track ? own.map((slices) => ({ track, slices })) : []);
    const now = event ? rows.findIndex(({ slices }) => slices.includes(event.slice)) : -1;
    const time = event && now >= 0
      ? (Math.max(event.slice.start, from) + Math.min(event.slice.end, to)) / 2 : (from + to) / 2;

    for (let at = now + (now < 0 ? 1 : down), row; (row = rows[at]); at += down || 1) {
      const next = firstFrom(row.slices, time);
      const slice = event && at === now ? row.slices[row.slices.indexOf(event.slice) + along]
        : [row.slices[next], row.slices[next - 1]].find((it) =>
          it && it.start < to && it.end > from);
      if (slice)
        this.page.address.set(choosing({ track: row.track, slice }, this.view.span));
      if (slice || at === now)
        return;
    }
  }

  private pointedAt({ x, y }: Point): { lane?: Lane; row: number; slice?: Slice; run?: Span } {
    const [lane, row] =
      this.layout.at(y < AXIS_HEIGHT ? -1 : y - AXIS_HEIGHT + this.scroller.scrollTop);
    const slices = lane?.rows[row] ?? [];
    const time = (offset: number) => this.surface.timeAt(x + offset);
    const inside = slices[firstFrom(slices, time(0))];
    const near = inside && inside.start <= time(0) ? inside : slices[firstFrom(slices, time(-2))];
    const isInPlot = x >= AXIS_WIDTH && x <= AXIS_WIDTH + this.surface.width;

    return {
      lane, row,
      slice: isInPlot && near && near.start <= time(2) ? near : undefined,
      run: isInPlot && row >= 0 && lane?.strip ? spanAround(lane.strip, time(0), time(1) - time(0))
        : undefined,
    };
  }

  private describe(point: Point): Child[] {
    const { lane, slice, run } = this.pointedAt(point);
    const causes = run && lane?.strip &&
      describeShares(shares([lane.strip], run), (cause) => causeWords(this.page.report, cause));

    if (slice)
      return [make("b", slice.name.length > TIP_NAME_MAX
        ? `${slice.name.slice(0, TIP_NAME_MAX)}… (click for all of it)` : slice.name),
      make("div", sliceFacts(slice))];
    return run ? [make("b", causes || "outside the trace"), make("div", duration(run[1] - run[0]))]
      : [];
  }

  private hover(point: Point | null): void {
    const content = point ? this.describe(point) : [];

    this.pointer = point;
    this.tip.hidden = content.length === 0;
    if (!point || this.tip.hidden)
      return;
    fill(this.tip, content);
    const left = Math.min(point.x + 12, this.element.clientWidth - this.tip.offsetWidth);
    this.tip.style.translate = `${Math.max(left, 0)}px ${point.y + 18}px`;
  }

  private click(point: Point): void {
    const { lane, row, slice, run } = this.pointedAt(point);
    const track = lane?.track;

    if (lane?.canFold && row < 0)
      this.toggle(lane.key);
    else if (run)
      this.page.address.set({ mark: spanText(run), why: "" });
    else
      this.page.address.set({ event: slice && track ? eventKey({ track, slice }) : "" });
  }

  private paintLane(painter: Painter, lane: Lane, y: number): void {
    const { context, span, left, width } = painter;
    const hidden = [lane.above && `${lane.above} outer`, lane.below && `${lane.below} more`];
    const fold = lane.above || lane.below ? `  ▸ ${hidden.filter(Boolean).join(" and ")} rows`
      : lane.canFold ? "  ▾" : "";

    context.fillStyle = painter.ink;
    context.fillText(lane.title + fold, 0, y + TITLE_HEIGHT - 5);
    if (lane.strip)
      paintStrip(context, lane.strip, span,
        { left, width, top: y + TITLE_HEIGHT, height: lane.height - TITLE_HEIGHT - 1 });
    lane.rows.forEach((row, i) => paintRow(painter, row, y + TITLE_HEIGHT + i * ROW_HEIGHT));
  }

  /** Outlines the chosen event, and joins it to its launch or its work. */
  private paintChoice(context: CanvasRenderingContext2D): void {
    const { event, linked } = this.inspector;
    const [low, high] = stepped(this.view.span, 3).map((time) => this.surface.xOf(time)) as Span;
    const boxes = (event ? [event, ...linked.slice(0, 200)] : []).map((each) => {
      const [x = 0, end = 0] = [each.slice.start, each.slice.end].map((time) =>
        Math.min(Math.max(this.surface.xOf(time), low), high));
      return { x, end, y: (this.depthOf(each) ?? NaN) + AXIS_HEIGHT - this.scroller.scrollTop };
    });

    context.save();
    context.beginPath();
    context.rect(AXIS_WIDTH - 1, 0, this.surface.width + 2, this.height);
    context.clip();
    context.strokeStyle = themed("ink");
    boxes.forEach(({ x, end, y }, i) => {
      context.lineWidth = i ? 1 : 2;
      context.strokeRect(x - 0.5, y - 0.5, Math.max(end - x, 1) + 1, ROW_HEIGHT);
    });
    context.beginPath();
    boxes.slice(0, 2).forEach(({ x, y }) => context.lineTo(x, y + ROW_HEIGHT / 2));
    context.stroke();
    context.restore();
  }

  private paint(): void {
    const { width } = this.surface;
    const context = this.view && prepare(this.canvas, this.element.clientWidth, this.height);
    if (!context || width <= 0)
      return;

    const painter: Painter = { context, span: this.view.span, left: AXIS_WIDTH, width,
      matches: this.hasMatch ? this.matches : undefined, ink: themed("ink") };
    this.hover(this.pointer);
    this.canvas.style.width = `${this.element.clientWidth}px`;
    for (const lane of this.layout.lanes) {
      const y = AXIS_HEIGHT + lane.top - this.scroller.scrollTop;
      if (y < this.height && y + lane.height > 0)
        this.paintLane(painter, lane, y);
    }
    this.paintChoice(context);
    paintAxis(context, this.view, width, this.height);
    this.surface.drawMark();
  }
}
