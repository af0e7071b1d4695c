// Paints one row of the timeline. Marks that share a pixel become one, paler if they fill little.
import { type Mark, firstFrom } from "./marks";
import type { Span } from "./view";

export const ROW_HEIGHT = 18;

export interface Brush {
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

export function kindColour(kind: string, name = ""): string {
  let colour = colours.get(kind + name);
  if (!colour) {
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
    const [turn, lift] = name ? [(hash % 37) - 18, (hash % 15) - 7] : [0, 0];
    colour = `hsl(${(HUES[kind] ?? 0) + turn} ${kind === "range" ? 40 : 62}% ${66 + lift}%)`;
    colours.set(kind + name, colour);
  }
  return colour;
}

function fillMark({ context, matches }: Brush, mark: Mark, filled: number, x: number, y: number,
  width: number): void {
  const found = matches?.(mark.name);
  context.globalAlpha = found ? 1 : (matches ? 0.22 : 1) * (0.55 + 0.45 * Math.min(filled, 1));
  context.fillStyle = found ? "#ffc400" : kindColour(mark.kind, mark.name);
  context.fillRect(x, y, width, ROW_HEIGHT - 1);
}

function label({ context }: Brush, mark: Mark, x: number, y: number, width: number): void {
  const text = mark.count > 1 ? `${mark.count} events` : mark.name.replace(/^void /, "");
  const room = Math.floor((width - 6) / 6.4);
  context.fillStyle = "#10151b";
  context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 3, y + 13,
    width - 6);
}

export function paintRow(brush: Brush, row: Mark[], y: number): void {
  const { span: [from, to], left, width, matches } = brush;
  const scale = width / (to - from);
  let small: Mark | undefined;
  let [pixel, filled] = [0, 0];

  for (let i = firstFrom(row, from), mark; (mark = row[i]) && mark.start <= to; i++) {
    const x = Math.max((mark.start - from) * scale, 0);
    const size = Math.min((mark.end - from) * scale, width) - x;
    if (small && (size >= 1 || Math.floor(x) !== pixel)) {
      fillMark(brush, small, filled, left + pixel, y, 1);
      small = undefined;
    }
    if (size >= 1) {
      const pixels = Math.round(x + size) - Math.round(x);
      fillMark(brush, mark, mark.filled, left + Math.round(x), y, pixels - Number(pixels > 4));
      if (size > 36)
        label(brush, mark, left + x, y, size);
    } else {
      [pixel, filled] = [Math.floor(x), (small ? filled : 0) + size * mark.filled];
      small = !small || matches?.(mark.name) ? mark : small;
    }
  }
  if (small)
    fillMark(brush, small, filled, left + pixel, y, 1);
  brush.context.globalAlpha = 1;
}
