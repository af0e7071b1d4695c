// All that is known of the chosen event: its whole name, its arguments, its stack, and its launch
// or its work.
import { type Changes, spanText } from "../common/address";
import { type Child, button, fill, keepingFocus, make } from "../common/dom";
import { type Frame, framePlace } from "../common/names";
import { stepped } from "../common/surface";
import { bytes, duration } from "../common/units";
import type { Span } from "../common/view";
import { hasFinerDetail } from "./moments";
import type { Page, ReportView } from "./section";
import { type Slice, unwind } from "./slices";
import { type Event, type Trace, enclosing, eventKey, findEvent, linkedEvents } from "./trace";

/** The event whose links the server was asked for, and what it found. */
interface Question {
  key: string;
  found?: Event[];
}

export function sliceFacts(slice: Slice): string {
  const length = duration(slice.end - slice.start);
  const isSampled = slice.kind === "frame" || slice.kind === "state";
  const facts = slice.count > 1
    ? [`the longest of ${slice.count} ${slice.kind} events in ${length}`]
    : [isSampled ? "from stack samples" : slice.kind, length];

  return [...facts, slice.bytes >= 0 && bytes.format(slice.bytes), `at ${slice.start.toFixed(6)} s`]
    .filter(Boolean).join(" · ");
}

/** The changes that choose an event, and pan to it if it is out of view. */
export function choosing(event: Event, [from, to]: Span): Changes {
  const { start, end } = event.slice;
  const isInView = end >= from && start <= to;
  return {
    event: eventKey(event),
    ...(isInView ? {} : { t: spanText([start - (to - from) / 3, start + 2 * (to - from) / 3]) }),
  };
}

function frameRow(frame: Frame, kind = ""): HTMLElement {
  return make("li", make("span", frame.function ?? "?"), " ",
    make("span.faint", framePlace(frame) || kind));
}

/** The event's own stack, and the ranges, operators and Python calls that it lies in. */
function stackRows(trace: Trace, event: Event): HTMLElement[] {
  const { stack, kind } = event.slice;
  const own = kind === "python" ? [] : unwind(stack).reverse();

  return [...own.map((frame) => frameRow(frame)), ...enclosing(trace, event).map((slice) =>
    frameRow(slice.kind === "python" && slice.stack || { function: slice.name }, slice.kind))];
}

export class Inspector {
  element = make(".inspector");
  event?: Event;
  /** The event's launch, or the work that it launched. */
  linked: Event[] = [];
  private view!: ReportView;
  private drawn: [string, Trace?] = [""];
  private asked: Question = { key: "" };

  constructor(private page: Page) {
    this.element.hidden = true;
    this.element.ariaLive = "polite";
  }

  draw(view: ReportView): void {
    const key = this.page.address.get("event");

    this.view = view;
    if (key === this.drawn[0] && view.trace === this.drawn[1])
      return;
    // A coarser trace may have merged the event that was chosen in a finer one.
    const found = key ? findEvent(view.trace, key) : undefined;
    const isNew = key !== this.drawn[0];

    this.drawn = [key, view.trace];
    if (found || isNew)
      this.show(found ?? this.linked.find((each) => eventKey(each) === key), view.trace);
    if (key && !found && isNew && hasFinerDetail(this.page))
      void this.fetchEvent(key);
  }

  zoom(): void {
    if (this.event)
      this.view.zoom(stepped([this.event.slice.start, this.event.slice.end], 1.5));
  }

  follow(): void {
    if (this.linked[0])
      this.page.address.set(choosing(this.linked[0], this.view.span));
  }

  /** Marks the event or, if a span that was measured is marked, widens that to take it in. */
  measure(): void {
    const { address } = this.page;
    const [from = Infinity, to = -Infinity] = (!address.get("why") && address.span("mark")) || [];
    const { start, end } =
      this.event?.slice ?? { start: this.view.span[0], end: this.view.span[1] };
    this.view.measure?.([Math.min(from, start), Math.max(to, end)]);
  }

  private show(event: Event | undefined, trace: Trace): void {
    this.event = event;
    this.findLinked(trace);
    this.describe(trace);
  }

  private async fetchEvent(key: string): Promise<void> {
    const trace = await this.page.server.fetchEvent(key);
    const event = trace && findEvent(trace, key);

    if (event && key === this.drawn[0]) {
      keepingFocus(() => this.show(event, trace));
      this.page.address.onChange();
    }
  }

  private findLinked(trace: Trace): void {
    const { event, page: { report, server } } = this;
    const key = event ? eventKey(event) : "";

    this.linked = event ? linkedEvents(trace, event) : [];
    if (!event?.slice.correlation || this.linked.length > 0 || !report.served ||
      (trace === this.page.whole && !trace.resolution))
      return;
    if (this.asked.key === key) {
      this.linked = this.asked.found ?? [];
      return;
    }
    const asked: Question = (this.asked = { key });
    void server.fetchLinked(event).then((found) => {
      asked.found = found;
      if (key === this.drawn[0])
        keepingFocus(() => this.show(this.event, trace));
      this.page.address.onChange();
    });
  }

  private link({ track, slice }: Event, trace: Trace): Child {
    const [first] = this.linked;
    const isAsking = this.asked.key === eventKey({ track, slice }) && !this.asked.found;

    if (first)
      return button(track.on_gpu
        ? `Its launch, ${duration(Math.abs(slice.start - first.slice.start))} ${
          slice.start >= first.slice.start ? "earlier" : "later"}`
        : `Its GPU work${this.linked.length > 1 ? ` (${this.linked.length})` : ""}`, () => {
        this.follow();
        this.element.focus({ preventScroll: true });
      });
    return track.on_gpu && slice.count === 1 && make("span.faint",
      isAsking ? "Looking for its launch…"
        : trace.resolution && slice.correlation && !this.page.report.served
          ? "Its launch is among the merged events." : "Its launch was not found.");
  }

  private describe(trace: Trace): void {
    const { event, page } = this;
    const origin = event?.track.on_gpu ? this.linked[0] : event;
    const stack = origin ? stackRows(trace, origin) : [];

    this.element.hidden = !event;
    this.element.tabIndex = -1;
    if (!event)
      return;
    const { track, slice } = event;
    fill(this.element, [
      make("b.whole", slice.name),
      make("p.faint", `${sliceFacts(slice)} · ${track.title}`),
      make(".controls", button("Zoom to it", () => this.zoom()), this.link(event, trace),
        button("Measure", () => this.measure()),
        button("All of this name", () => page.address.set({ find: "", name: slice.folded }))),
      make(".columns",
        slice.arguments && make("div", make("h2", "Arguments"), make(".paragraphs.code",
          ...slice.arguments.flatMap(([label, value]) => [make("i", label), make("span", value)]))),
        stack.length > 0 && make("div",
          make("h2", track.on_gpu ? "Launched from" : "Stack", ", the innermost first"),
          make("ol.code", ...stack)))]);
  }
}
