// Paints the timeline's axis and rows. Slices that share a pixel become one, paler if they fill
// little.
import { frameLabel, hash } from "../common/names";
import { FONT, timeTicks } from "../common/plot";
import { AXIS_WIDTH, RIGHT_MARGIN } from "../common/surface";
import { themed } from "../common/theme";
import type { Span, View } from "../common/view";
import { type Slice, firstFrom } from "./slices";

export const ROW_HEIGHT = 18;
export const AXIS_HEIGHT = 20;

export type Matcher = (slice: Slice) => boolean;

export interface Painter {
  context: CanvasRenderingContext2D;
  span: Span;
  left: number;
  width: number;
  /** Absent if nothing is searched for. */
  matches?: Matcher;
  /** For text on a slice that has faded into the page. */
  ink: string;
}

const HUES: Record<string, number> =
  { kernel: 205, transfer: 30, api: 145, mpi: 350, range: 265, mark: 55, openacc: 175,
    operator: 300, python: 42, frame: 42, state: 220 };
const SATURATIONS: Record<string, number> = { range: 40, operator: 35, state: 14 };
const colours = new Map<string, string>();

/** A kind that HUES lacks gets a hue from its name. An event's name varies the colour a little. */
export function kindColour(kind: string, name = ""): string {
  let colour = colours.get(kind + name);
  if (!colour) {
    const hue = (HUES[kind] ?? hash(kind) % 360) + (name ? (hash(name) % 37) - 18 : 0);
    const lightness = 66 + (name ? (hash(name) % 15) - 7 : 0);
    colour = `hsl(${hue} ${SATURATIONS[kind] ?? 62}% ${lightness}%)`;
    colours.set(kind + name, colour);
  }
  return colour;
}

export function sliceLabel(slice: Slice): string {
  return slice.kind === "python" && slice.stack ? frameLabel(slice.stack)
    : slice.name.replace(/^void /, "");
}

function fillSlice({ context, matches }: Painter, slice: Slice, filled: number, x: number,
  y: number, width: number): void {
  const found = matches?.(slice);
  context.globalAlpha = found ? 1 : (matches ? 0.22 : 1) * (0.6 + 0.4 * Math.min(filled, 1));
  context.fillStyle = found ? "#ffc400" : kindColour(slice.kind, slice.name);
  context.fillRect(x, y, width, ROW_HEIGHT - 1);
}

function label({ context, matches, ink }: Painter, slice: Slice, x: number, y: number,
  width: number): void {
  const text = slice.count > 1 ? `${slice.count} events` : sliceLabel(slice);
  const room = Math.floor((width - 6) / 6.4);
  context.globalAlpha = 1;
  context.fillStyle = matches && !matches(slice) ? ink : "#10151b";
  context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 3, y + 13,
    width - 6);
}

export function paintRow(painter: Painter, row: Slice[], y: number): void {
  const { span: [from, to], left, width, matches } = painter;
  const scale = width / (to - from);
  let small: Slice | undefined;
  let [pixel, filled] = [0, 0];

  for (let i = firstFrom(row, from), slice; (slice = row[i]) && slice.start <= to; i++) {
    const x = Math.max((slice.start - from) * scale, 0);
    const size = Math.min((slice.end - from) * scale, width) - x;
    if (small && (size >= 1 || Math.floor(x) !== pixel)) {
      fillSlice(painter, small, filled, left + pixel, y, 1);
      small = undefined;
    }
    if (size >= 1) {
      const pixels = Math.round(x + size) - Math.round(x);
      fillSlice(painter, slice, slice.filled, left + Math.round(x), y, pixels - Number(pixels > 4));
      if (size > 36)
        label(painter, slice, left + x, y, size);
    } else {
      [pixel, filled] = [Math.floor(x), (small ? filled : 0) + size * slice.filled];
      small = !small || matches?.(slice) ? slice : small;
    }
  }
  if (small)
    fillSlice(painter, small, filled, left + pixel, y, 1);
  painter.context.globalAlpha = 1;
}

/** Sizes a canvas in CSS pixels, which clears it. */
export function prepare(canvas: HTMLCanvasElement, width: number,
  height: number): CanvasRenderingContext2D | null {
  const context = canvas.getContext("2d");

  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  context?.scale(devicePixelRatio, devicePixelRatio);
  if (context)
    context.font = FONT;
  return context;
}

/** Labels along the top, and lines behind all that has been painted. */
export function paintAxis(context: CanvasRenderingContext2D, view: View, width: number,
  height: number): void {
  const [from, to] = view.span;

  context.clearRect(0, 0, AXIS_WIDTH + width + RIGHT_MARGIN, AXIS_HEIGHT);
  context.save();
  context.globalCompositeOperation = "destination-over";
  context.textAlign = "center";
  for (const [time, text] of timeTicks(view, width)) {
    const x = Math.round(AXIS_WIDTH + (time - from) / (to - from) * width);
    context.fillStyle = themed("faint");
    context.fillText(text, x, 13);
    context.fillStyle = themed("grid");
    context.fillRect(x, AXIS_HEIGHT, 1, height);
  }
  context.restore();
}
