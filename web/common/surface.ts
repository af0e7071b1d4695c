// Something that is drawn along the page's time axis, and the gestures that move along that axis.
import { make } from "./dom";
import { duration } from "./units";
import type { Span, View } from "./view";

export const AXIS_WIDTH = 76;
export const RIGHT_MARGIN = 26;

const CLICK_SLACK = 4;

/** Scales the span about its middle, and moves it by a part of its length. */
export function stepped([from, to]: Span, factor: number, move = 0): Span {
  const [middle, half] = [(from + to) / 2, (to - from) / 2];
  return [middle + half * (2 * move - factor), middle + half * (2 * move + factor)];
}

export const MOVES: Record<string, (span: Span) => Span> = {
  a: (span) => stepped(span, 1, -0.3),
  w: (span) => stepped(span, 0.5),
  s: (span) => stepped(span, 2),
  d: (span) => stepped(span, 1, 0.3),
};

/** W, A, S and D zoom and pan, unless something is being typed. */
export function listenForMoves(view: () => View | undefined): void {
  document.addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement ||
      event.target instanceof HTMLSelectElement;
    const [move, now] = [MOVES[event.key], view()];
    if (move && now && !typing && !event.ctrlKey && !event.metaKey && !event.altKey)
      now.zoom(move(now.span));
  });
}

export interface Point {
  x: number;
  y: number;
}

interface Drag {
  /** The span that was in view as it began. */
  span: Span;
  pointers: Map<number, { from: number; now: number }>;
  action: "zoom" | "measure" | "move";
  moved: boolean;
}

export class Surface {
  element: HTMLElement;
  onClick?: (point: Point) => void;
  /** With null when the pointer leaves, or begins to drag. */
  onHover?: (point: Point | null) => void;
  private mark = make(".band.mark");
  private band = make(".band");
  private drag?: Drag;

  constructor(private view: () => View, ...content: HTMLElement[]) {
    const element = (this.element = make(".surface", ...content, this.mark, this.band));
    this.mark.hidden = this.band.hidden = true;
    element.onpointerdown = (event) => this.onPress(event);
    element.onpointermove = (event) => this.onMove(event);
    element.onpointerup = (event) => this.onRelease(event);
    element.onpointercancel = () => this.endDrag();
    element.onpointerleave = () => this.onHover?.(null);
    element.ondblclick = () => view().zoom(null);
    element.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  get width(): number {
    return this.element.clientWidth - AXIS_WIDTH - RIGHT_MARGIN;
  }

  timeAt(x: number, [from, to] = this.view().span): number {
    return from + (to - from) * (x - AXIS_WIDTH) / this.width;
  }

  xOf(time: number): number {
    const [from, to] = this.view().span;
    return AXIS_WIDTH + (time - from) / (to - from) * this.width;
  }

  /** To be called whenever the view or the width has changed. */
  drawMark(): void {
    this.place(this.mark, this.view().mark);
  }

  private place(band: HTMLElement, span?: Span | null): void {
    const [left = 0, right = 0] = span?.map((time) => this.xOf(time)) ?? [];
    const [from, to] = [Math.max(left, AXIS_WIDTH), Math.min(right, AXIS_WIDTH + this.width)];

    band.hidden = !span || to < from;
    band.style.left = `${from}px`;
    band.style.width = `${to - from}px`;
    band.dataset.length = span ? duration(span[1] - span[0]) : "";
  }

  private pointOf({ clientX, clientY }: MouseEvent): Point {
    const box = this.element.getBoundingClientRect();
    return { x: clientX - box.left, y: clientY - box.top };
  }

  private dragged({ pointers }: Drag): Span {
    const [{ from = 0, now = 0 } = {}] = pointers.values();
    return [this.timeAt(Math.min(from, now)), this.timeAt(Math.max(from, now))];
  }

  private onPress(event: PointerEvent): void {
    const { x } = this.pointOf(event);
    const { span, measure, measures } = this.view();
    const action = measure && (event.shiftKey || measures) ? "measure"
      : event.pointerType === "touch" ? "move" : "zoom";

    if (event.button !== 0 || x > AXIS_WIDTH + this.width + RIGHT_MARGIN / 3)
      return;
    const others = event.isPrimary ? [] : [...this.drag?.pointers ?? []];
    const pointers = new Map(others.map(([id, { now }]) => [id, { from: now, now }]));
    this.drag = { span, pointers: pointers.set(event.pointerId, { from: x, now: x }), action,
      moved: others.length > 0 };
  }

  /** One finger pans, and two zoom. Either way, each stays on its moment. */
  private follow({ pointers, span }: Drag): void {
    const [first, second] = pointers.values();
    if (!first)
      return;
    const factor = second ? Math.abs(second.from - first.from) /
      Math.max(Math.abs(second.now - first.now), 1) : 1;
    const length = (span[1] - span[0]) * factor;
    const from = this.timeAt(first.from, span) - length * (first.now - AXIS_WIDTH) / this.width;
    this.view().zoom([from, from + length]);
  }

  private onMove(event: PointerEvent): void {
    const { drag } = this;
    const pointer = drag?.pointers.get(event.pointerId);

    if (!drag || !pointer || event.buttons === 0) {
      this.endDrag();
      return this.onHover?.(this.pointOf(event));
    }
    pointer.now = this.pointOf(event).x;
    drag.moved ||= Math.abs(pointer.now - pointer.from) > CLICK_SLACK;
    if (!drag.moved)
      return;
    this.element.setPointerCapture(event.pointerId);
    this.onHover?.(null);
    if (drag.action === "move")
      this.follow(drag);
    else
      this.place(this.band, this.dragged(drag));
  }

  private endDrag(): void {
    this.drag = undefined;
    this.band.hidden = true;
  }

  private onRelease(event: PointerEvent): void {
    const { drag } = this;

    this.endDrag();
    if (drag && !drag.moved)
      this.onClick?.(this.pointOf(event));
    else if (drag?.action === "zoom")
      this.view().zoom(this.dragged(drag));
    else if (drag?.action === "measure")
      this.view().measure?.(this.dragged(drag));
  }

  private onWheel(event: WheelEvent): void {
    const [from, to] = this.view().span;
    const sideways = event.shiftKey ? event.deltaX + event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
    const at = this.timeAt(this.pointOf(event).x);
    const factor = event.ctrlKey ? Math.exp(event.deltaY / 200) : 1;
    const shift = sideways * (to - from) / this.width;

    if (!event.ctrlKey && !sideways)
      return;
    event.preventDefault();
    this.view().zoom([at + (from - at) * factor + shift, at + (to - at) * factor + shift]);
  }
}
