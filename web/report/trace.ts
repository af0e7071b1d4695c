// A span of the job, unpacked: its readings, tracks and strips.
import { hash } from "../common/names";
import { Store } from "../common/store";
import type { Span } from "../common/view";
import type { Detail, Report } from "./data";
import { type Slice, type Track, compareTracks, firstFrom, unpackTracks } from "./slices";
import { type GpuStrip, unpackStrip } from "./strips";

export interface Trace {
  span: Span;
  store: Store;
  tracks: Track[];
  strips: GpuStrip[];
  /** Shorter events, and shorter calls of the host's stacks, are merged; 0 if none is. */
  resolution: number;
  stackResolution: number;
}

export interface Event {
  track: Track;
  slice: Slice;
}

export function unpackTrace(detail: Detail, { causes }: Report): Trace {
  const store = new Store();
  const names = causes.map(({ name }) => name);

  store.add(detail.readings);
  return {
    span: [detail.from_s, detail.to_s],
    store,
    tracks: [...unpackTracks(detail.timeline, false), ...unpackTracks(detail.host_stacks, true)]
      .sort(compareTracks),
    strips: detail.strips.map((strip) => unpackStrip(strip, detail.from_s, names)),
    resolution: detail.timeline.resolution_s,
    stackResolution: detail.host_stacks.resolution_s,
  };
}

export function isMerged({ resolution, stackResolution }: Trace): boolean {
  return resolution > 0 || stackResolution > 0;
}

/** The same for an event in any detail that has it. */
export function eventKey({ track, slice }: Event): string {
  return [track.key, Math.round(slice.start * 1e9), Math.round((slice.end - slice.start) * 1e9),
    hash(slice.name)].join("_");
}

export function spanOfKey(key: string): Span {
  const [, start = NaN, length = NaN] = key.split("_").map(Number);
  return [start / 1e9, (start + length) / 1e9];
}

export function findEvent(trace: Trace, key: string): Event | undefined {
  const track = trace.tracks.find((each) => key.startsWith(`${each.key}_`));
  const [time] = spanOfKey(key);

  for (const row of track?.rows ?? []) {
    for (let at = firstFrom(row, time), slice; (slice = row[at]) && slice.start <= time; at++) {
      if (track && eventKey({ track, slice }) === key)
        return { track, slice };
    }
  }
  return undefined;
}

/** A GPU operation's launch, or the operations of a launch, in the order of their starts. */
export function linkedEvents(trace: Trace, { track: own, slice: { correlation } }: Event): Event[] {
  return trace.tracks
    .filter((track) => correlation && track.on_gpu !== own.on_gpu && !track.isStack &&
      track.rank === own.rank && track.pid === own.pid)
    .flatMap((track) => track.rows.flatMap((row) =>
      row.filter((slice) => slice.correlation === correlation).map((slice) => ({ track, slice }))))
    .sort((a, b) => a.slice.start - b.slice.start);
}

/** What was open on a host event's thread throughout it, the innermost first. */
export function enclosing(trace: Trace, { track: own, slice: inner }: Event): Slice[] {
  return trace.tracks
    .filter((track) => !track.on_gpu && track.rank === own.rank && track.pid === own.pid &&
      track.id === own.id)
    .flatMap((track) => track.rows.flatMap((row) => {
      const slice = row[firstFrom(row, inner.end)];
      return slice && slice !== inner && slice.count === 1 && slice.start <= inner.start &&
        slice.kind !== "frame" && slice.kind !== "state" ? [slice] : [];
    }))
    .reverse().sort((a, b) => a.end - a.start - (b.end - b.start));
}
