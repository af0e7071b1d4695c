// The timeline's slices, unpacked and stacked into rows. A slice is one bar on a track.
import { type Frame, frameLabel } from "../common/names";
import type { PackedTimeline, PackedTrack } from "./data";

export interface Stack extends Frame {
  caller?: Stack;
}

/** One event or, if `count` is above 1, several merged under the name of the longest. */
export interface Slice {
  start: number;
  end: number;
  name: string;
  /** The name under which tables count it. */
  folded: string;
  kind: string;
  count: number;
  /** How much of the slice its events fill, from 0 to 1. */
  filled: number;
  bytes: number;
  arguments?: [string, string][];
  stack?: Stack;
  /** A launch and its GPU work share this within a process. 0 is none. */
  correlation: number;
}

export interface Track extends Omit<PackedTrack, "slices"> {
  /** The same for this track in any detail. */
  key: string;
  /** It has a thread's operators, Python calls or stack samples. */
  isStack: boolean;
  /** The slices of a row do not overlap. A slice's parent is in an earlier row. */
  rows: Slice[][];
}

const FIELDS = 10;
const ROWS_MAX = 256;

function unpackStacks({ frames, frame_texts: texts }: PackedTimeline): Stack[] {
  const stacks: Stack[] = [];
  for (let at = 0; at < frames.length; at += 4) {
    const [caller = 0, name = 0, file = 0, line] = frames.slice(at, at + 4);
    stacks.push({ caller: stacks[caller - 1], function: texts[name], file: texts[file], line });
  }
  return stacks;
}

/** The outermost first. */
export function unwind(stack?: Stack): Stack[] {
  const frames = [];
  for (let frame = stack; frame; frame = frame.caller)
    frames.push(frame);
  return frames.reverse();
}

/** Merged neighbours may overlap a little, and are cut to fit. */
function place(rows: Slice[][], slice: Slice): void {
  const last = rows[0]?.at(-1);
  if (last && slice.count > 1 && last.end <= slice.end)
    last.end = Math.min(last.end, slice.start);

  const row = rows.find((slices) => (slices[slices.length - 1] as Slice).end <= slice.start);
  if (row)
    row.push(slice);
  else if (rows.length < ROWS_MAX)
    rows.push([slice]);
}

/** A sample is a bar for each frame, and one for what the thread did there. Neighbours that agree
 * become one. */
function placeSample(rows: Slice[][], sample: Slice): void {
  const frames = unwind(sample.stack);
  let continues = true;

  for (let depth = 0; depth <= frames.length; depth++) {
    const row = (rows[depth] ??= []);
    const [last, frame] = [row.at(-1), frames[depth]];
    const stack = frame ?? sample.stack;
    const isAdjacent = last && sample.start - last.end <= (sample.end - sample.start) / 2;
    continues &&= Boolean(isAdjacent) && last?.stack === stack &&
      (frame ? last?.kind === "frame" : last?.name === sample.name);
    if (last && continues) {
      last.end = Math.max(last.end, sample.end);
      continue;
    }
    if (last)
      last.end = Math.min(last.end, sample.start);
    const name = frame ? frameLabel(frame) : sample.name;
    row.push({ ...sample, name, folded: name, stack, kind: frame ? "frame" : "state", count: 1,
      filled: 1 });
  }
}

/** Merged slices of different kinds overlap, so each kind has rows of its own, below the rest. */
function unpack(numbers: number[], packed: PackedTimeline, stacks: Stack[]): Slice[][] {
  const [single, sampled]: [Slice[][], Slice[][]] = [[], []];
  const merged = packed.kinds.map((): Slice[][] => []);

  for (let at = 0, time = 0; at < numbers.length; at += FIELDS) {
    const field = (index: number) => numbers[at + index] as number;
    const [name, kind, count] = [packed.names[field(2)] ?? "", field(3), field(4)];
    time += field(0);
    const slice: Slice = {
      start: time / 1e9, end: (time + field(1)) / 1e9, name, count,
      folded: packed.folded[field(2)] ?? name, kind: packed.kinds[kind] ?? "",
      filled: count > 1 ? field(5) / 100 : 1, bytes: field(6),
      arguments: field(7) ? packed.arguments[field(7) - 1] : undefined,
      stack: field(8) ? stacks[field(8) - 1] : undefined, correlation: field(9),
    };
    if (slice.kind === "stack")
      placeSample(sampled, { ...slice, name: packed.states[name] ?? name });
    else
      place(count > 1 && merged[kind] || single, slice);
  }
  return [...single, ...merged.flat(), ...sampled];
}

export function unpackTracks(packed: PackedTimeline, isStack: boolean): Track[] {
  const stacks = unpackStacks(packed);
  return packed.tracks.map(({ slices, ...track }) => ({
    ...track,
    isStack,
    key: [track.rank, track.pid, track.id, track.on_gpu ? `g${track.device}` : isStack ? "s" : "t"]
      .join("."),
    rows: unpack(slices, packed, stacks),
  }));
}

/** By rank: the streams, and then each thread with its stack. */
export function compareTracks(a: Track, b: Track): number {
  return a.rank - b.rank || Number(b.on_gpu) - Number(a.on_gpu) ||
    (a.device ?? 0) - (b.device ?? 0) || a.pid - b.pid || a.id - b.id ||
    Number(a.isStack) - Number(b.isStack);
}

/** The index of the first slice that ends at this time or later. */
export function firstFrom(row: Slice[], time: number): number {
  let [low, high] = [0, row.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((row[middle] as Slice).end < time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}
