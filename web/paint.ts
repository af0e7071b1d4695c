// Paints one row of the timeline. Slices that share a pixel become one, paler if they fill little.
import { type Slice, firstFrom } from "./slices";
import type { Span } from "./view";

export const ROW_HEIGHT = 18;

export interface Painter {
  context: CanvasRenderingContext2D;
  span: Span;
  left: number;
  width: number;
  /** Absent if nothing is searched for. */
  matches?: (name: string) => boolean;
}

const HUES: Record<string, number> =
  { kernel: 205, transfer: 30, api: 145, mpi: 350, range: 265, mark: 55, openacc: 175 };
const colours = new Map<string, string>();

function hash(text: string): number {
  return [...text].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
}

/** A kind that HUES lacks gets a hue from its name. An event's name varies the colour a little. */
export function kindColour(kind: string, name = ""): string {
  let colour = colours.get(kind + name);
  if (!colour) {
    const hue = (HUES[kind] ?? hash(kind) % 360) + (name ? (hash(name) % 37) - 18 : 0);
    const lightness = 66 + (name ? (hash(name) % 15) - 7 : 0);
    colour = `hsl(${hue} ${kind === "range" ? 40 : 62}% ${lightness}%)`;
    colours.set(kind + name, colour);
  }
  return colour;
}

function fillSlice({ context, matches }: Painter, slice: Slice, filled: number, x: number,
  y: number, width: number): void {
  const found = matches?.(slice.name);
  context.globalAlpha = found ? 1 : (matches ? 0.22 : 1) * (0.55 + 0.45 * Math.min(filled, 1));
  context.fillStyle = found ? "#ffc400" : kindColour(slice.kind, slice.name);
  context.fillRect(x, y, width, ROW_HEIGHT - 1);
}

function label({ context }: Painter, slice: Slice, x: number, y: number, width: number): void {
  const text = slice.count > 1 ? `${slice.count} events` : slice.name.replace(/^void /, "");
  const room = Math.floor((width - 6) / 6.4);
  context.fillStyle = "#10151b";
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
      small = !small || matches?.(slice.name) ? slice : small;
    }
  }
  if (small)
    fillSlice(painter, small, filled, left + pixel, y, 1);
  painter.context.globalAlpha = 1;
}
