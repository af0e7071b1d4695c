// The timeline's events, unpacked and stacked into rows.

export interface PackedTimeline {
  /** `marks` has eight numbers for each: see unpack(). Times are in nanoseconds. */
  tracks: { title: string; rank: number; on_gpu: boolean; marks: number[] }[];
  names: string[];
  kinds: string[];
  shapes: string[];
  /** Events shorter than this are merged with their neighbours; 0 if none is. */
  grain_s: number;
  left_out: number;
}

/** One event or, if `count` is above 1, several that go by the name of the longest. */
export interface Mark {
  start: number;
  end: number;
  name: string;
  kind: string;
  count: number;
  /** How much of its span they fill, from 0 to 1. */
  filled: number;
  bytes: number;
  shape?: string;
}

export interface Track {
  title: string;
  /** In each, the marks do not overlap. What encloses a mark is in an earlier row. */
  rows: Mark[][];
}

const ROWS_MAX = 64;

/** Merged marks of different kinds overlap, so each kind has rows of its own, below the rest. */
function unpack(numbers: number[], { names, kinds, shapes }: PackedTimeline): Mark[][] {
  const single: Mark[][] = [];
  const merged = kinds.map((): Mark[][] => []);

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
function stack(rows: Mark[][], mark: Mark): void {
  const last = rows[0]?.at(-1);
  if (last && mark.count > 1 && last.end <= mark.end)
    last.end = Math.min(last.end, mark.start);

  const row = rows.find((marks) => (marks.at(-1)?.end ?? 0) <= mark.start);
  if (row)
    row.push(mark);
  else if (rows.length < ROWS_MAX)
    rows.push([mark]);
}

export function unpackTracks(packed: PackedTimeline): Track[] {
  return [...packed.tracks]
    .sort((a, b) => a.rank - b.rank || Number(a.on_gpu) - Number(b.on_gpu) ||
      a.title.localeCompare(b.title, "en", { numeric: true }))
    .map(({ title, marks }) => ({ title, rows: unpack(marks, packed) }));
}

/** The index of the first mark that ends at this time or later. */
export function firstFrom(row: Mark[], time: number): number {
  let [low, high] = [0, row.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((row[middle] as Mark).end < time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}
