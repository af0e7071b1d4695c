// A strip gives every moment of a GPU or a rank one cause.
import { causeColour } from "../common/causes";
import { share } from "../common/units";
import type { Span } from "../common/view";
import type { PackedStrip } from "./data";

export interface Strip {
  start: number;
  /** Unless it is 0, only the totals in bins this long are known, and not the order within one. */
  bin: number;
  ends: number[];
  /** Indices in `names`. The first name is "", for time of which nothing is known. */
  causes: number[];
  names: string[];
}

export interface GpuStrip extends Strip {
  gpu: number;
  device: number;
}

export function unpackStrip({ gpu, device, bin_ns, segments }: PackedStrip, start: number,
  names: string[]): GpuStrip {
  const strip: GpuStrip = { gpu, device, start, bin: bin_ns / 1e9, ends: [], causes: [], names };
  for (let at = 0, time = 0; at < segments.length; at += 2) {
    strip.ends.push(start + (time += segments[at] ?? 0) / 1e9);
    strip.causes.push(segments[at + 1] ?? 0);
  }
  return strip;
}

function segmentAt({ ends }: Strip, time: number): number {
  let [low, high] = [0, ends.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((ends[middle] as number) <= time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

function addUp(strip: Strip, from: number, to: number, times: number[]): number[] {
  times.fill(0);
  from = Math.max(from, strip.start);
  for (let at = segmentAt(strip, from); at < strip.ends.length && from < to; at++) {
    const [until, cause] = [Math.min(strip.ends[at] as number, to), strip.causes[at] as number];
    times[cause] = (times[cause] as number) + until - from;
    from = until;
  }
  return times;
}

/** The least span round this one in which the causes' totals are known. */
function widened({ start, bin }: Strip, [from, to]: Span): Span {
  return !bin ? [from, to] : [start + Math.floor((from - start) / bin + 1e-6) * bin,
    start + Math.ceil((to - start) / bin - 1e-6) * bin];
}

/** Each cause's part of the span, from 0 to 1, the largest first. */
export function shares(strips: Strip[], span: Span): [string, number][] {
  const all = new Map<string, number>();
  for (const strip of strips) {
    const [from, to] = widened(strip, span);
    addUp(strip, from, to, strip.names.map(() => 0)).forEach((time, cause) => {
      const name = strip.names[cause];
      if (name && time > 1e-6 * (to - from))
        all.set(name, (all.get(name) ?? 0) + time / (to - from) / strips.length);
    });
  }
  return [...all].sort(([, a], [, b]) => b - a);
}

export function describeShares(parts: [string, number][],
  words: (cause: string) => string): string {
  return parts.filter(([, part]) => part >= 0.005)
    .map(([cause, part]) => `${share(100 * part)} ${words(cause)}`).join(", ");
}

/** The whole run of one cause that has this moment in it, or else the least span that is known. */
export function spanAround(strip: Strip, time: number, pixel: number): Span {
  const at = segmentAt(strip, time);
  const segment: Span = [strip.ends[at - 1] ?? strip.start, strip.ends[at] ?? time];
  return !strip.bin && segment[1] - segment[0] >= pixel ? segment
    : widened(strip, [time - pixel / 2, time + pixel / 2]);
}

export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

/** A column that has several causes is stacked by their shares. */
export function paintStrip(context: CanvasRenderingContext2D, strip: Strip, [from, to]: Span,
  { left, top, width, height }: Box): void {
  const pixel = (to - from) / width;
  const column = strip.bin ? Math.ceil(pixel / strip.bin) * strip.bin : pixel;
  const origin = strip.bin ? strip.start : from;
  const times = strip.names.map(() => 0);
  const xOf = (index: number) =>
    left + Math.round(Math.min(Math.max((origin + index * column - from) / pixel, 0), width));
  const last = Math.min(to, strip.ends.at(-1) ?? from);

  for (let index = Math.floor((from - origin) / column), next; origin + index * column < last;
    index = next) {
    const start = origin + index * column;
    const reach = Math.min(start < strip.start ? strip.start
      : strip.ends[segmentAt(strip, start)] ?? to, to);
    next = Math.max(index + 1, Math.floor((reach - origin) / column));
    const [end, x] = [Math.min(origin + next * column, strip.ends.at(-1) ?? to), xOf(index)];
    let bottom = top + height;
    addUp(strip, start, end, times).forEach((time, cause) => {
      if (!cause || !time)
        return;
      const size = height * time / (end - start);
      context.fillStyle = causeColour(strip.names[cause] ?? "");
      context.fillRect(x, (bottom -= size), xOf(next) - x, size);
    });
  }
}
