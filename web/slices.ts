// The timeline's slices, unpacked and stacked into rows. A slice is one bar on a track.

export interface PackedTimeline {
  /** `slices` has eight numbers for each slice: see unpack(). Times are in nanoseconds. */
  tracks: { title: string; rank: number; on_gpu: boolean; slices: number[] }[];
  names: string[];
  kinds: string[];
  shapes: string[];
  /** Events shorter than this are merged with their neighbours; 0 if none is. */
  resolution_s: number;
  left_out: number;
}

/** One event or, if `count` is above 1, several merged under the name of the longest. */
export interface Slice {
  start: number;
  end: number;
  name: string;
  kind: string;
  count: number;
  /** How much of the slice its events fill, from 0 to 1. */
  filled: number;
  bytes: number;
  shape?: string;
}

export interface Track {
  title: string;
  /** The slices of a row do not overlap. A slice's parent is in an earlier row. */
  rows: Slice[][];
}

const ROWS_MAX = 64;

/** Merged slices of different kinds overlap, so each kind has rows of its own, below the rest. */
function unpack(numbers: number[], { names, kinds, shapes }: PackedTimeline): Slice[][] {
  const single: Slice[][] = [];
  const merged = kinds.map((): Slice[][] => []);

  for (let at = 0, time = 0; at < numbers.length; at += 8) {
    const [after = 0, length = 0, name = 0, kind = 0, count = 1, percent = 0, bytes = -1,
      shape = 0] = numbers.slice(at, at + 8);
    time += after;
    stack(count > 1 && merged[kind] || single, {
      start: time / 1e9, end: (time + length) / 1e9, name: names[name] ?? "", count, bytes,
      kind: kinds[kind] ?? "", filled: count > 1 ? percent / 100 : 1, shape: shapes[shape - 1],
    });
  }
  return [...single, ...merged.flat()];
}

/** Merged neighbours may overlap a little, and are cut to fit. */
function stack(rows: Slice[][], slice: Slice): void {
  const last = rows[0]?.at(-1);
  if (last && slice.count > 1 && last.end <= slice.end)
    last.end = Math.min(last.end, slice.start);

  const row = rows.find((slices) => (slices.at(-1)?.end ?? 0) <= slice.start);
  if (row)
    row.push(slice);
  else if (rows.length < ROWS_MAX)
    rows.push([slice]);
}

export function unpackTracks(packed: PackedTimeline): Track[] {
  return [...packed.tracks]
    .sort((a, b) => a.rank - b.rank || Number(a.on_gpu) - Number(b.on_gpu) ||
      a.title.localeCompare(b.title, "en", { numeric: true }))
    .map(({ title, slices }) => ({ title, rows: unpack(slices, packed) }));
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
