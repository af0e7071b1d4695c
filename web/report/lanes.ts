// The timeline's layout: a lane for each GPU's causes and for each track. A lane keeps its place
// and its height whatever detail is drawn in it, so that nothing jumps as the view changes.
import type { Span } from "../common/view";
import { type Matcher, ROW_HEIGHT } from "./paint";
import type { Page, ReportView } from "./section";
import { type Slice, type Track, compareTracks, firstFrom } from "./slices";
import type { GpuStrip } from "./strips";
import type { Trace } from "./trace";

export const TITLE_HEIGHT = 20;

const FOLDED_ROWS = 6;
/** Of a thread that is a main one or has events; the same among several ranks; and of any other. */
const STACK_ROWS = { alone: 10, inRanks: 4, aside: 2 };

export interface Lane {
  key: string;
  title: string;
  rank: number;
  top: number;
  height: number;
  strip?: GpuStrip;
  track?: Track;
  /** The rows that are shown, and how many of the track's lie above and below them. */
  rows: Slice[][];
  above: number;
  below: number;
  canFold: boolean;
  hasMatch?: boolean;
}

/** A folded stack leaves out the outer frames that are the same across the span, but for one. */
function constantRows(rows: Slice[][], [from, to]: Span): number {
  const varying = rows.findIndex((row) => {
    const slice = row[firstFrom(row, (from + to) / 2)];
    return !slice || Math.min(slice.end, to) - Math.max(slice.start, from) < 0.9 * (to - from);
  });
  return Math.max((varying < 0 ? rows.length : varying) - 1, 0);
}

/** The first row that has a slice in view that matches, or -1. */
function firstMatch(rows: Slice[][], [from, to]: Span, matches: Matcher): number {
  return rows.findIndex((row) => {
    for (let at = firstFrom(row, from), slice; (slice = row[at]) && slice.start <= to; at++) {
      if (matches(slice))
        return true;
    }
    return false;
  });
}

export class Layout {
  lanes: Lane[] = [];
  height = 0;
  /** Each track that any detail has had, with the most rows that it has had. */
  private known = new Map<string, { track: Track; rows: number }>();

  constructor(private page: Page) {
    this.learn(page.whole);
  }

  arrange({ trace, span, mark }: ReportView, unfolded: string[], matches?: Matcher): void {
    const tracks = new Map(trace.tracks.map((track) => [track.key, track]));
    const strips = new Map(trace.strips.map((strip) => [strip.device, strip]));
    const focus = mark && mark[0] >= span[0] && mark[1] <= span[1] ? mark : span;

    this.learn(trace);
    [this.lanes, this.height] = [[], 0];
    for (const { track: known, rows: most } of this.known.values()) {
      const { key, title, rank, device = -1, isStack } = known;
      const strip = strips.get(device);
      if (strip && strips.delete(device))
        this.addStrip(strip, rank);
      const track = tracks.get(key);
      const [all, folded] = [track?.rows ?? [], this.foldedRows(known)];
      const room = unfolded.includes(key) ? most : Math.min(most, folded);
      const found = matches ? firstMatch(all, span, matches) : -1;
      const usual = isStack ? constantRows(all, focus) : 0;
      const wanted = found < 0 || (found >= usual && found < usual + room) ? usual
        : found - (room >> 1);
      const above = Math.max(Math.min(wanted, all.length - room), 0);
      const rows = all.slice(above, above + room);
      this.add({ key, title: isStack ? `${title} · call stack` : title, rank, track, rows, above,
        below: all.length - above - rows.length, canFold: most > folded, hasMatch: found >= 0 },
      room);
    }
  }

  /** The lane at this depth, and its row there, which is negative in the title. */
  at(depth: number): [Lane | undefined, number] {
    const lane = this.lanes.find(({ top, height }) => depth >= top && depth < top + height);
    return [lane, Math.floor((depth - (lane?.top ?? 0) - TITLE_HEIGHT) / ROW_HEIGHT)];
  }

  private foldedRows({ key, isStack, id, pid }: Track): number {
    if (!isStack)
      return FOLDED_ROWS;
    if (id !== pid && !this.known.has(key.replace(/s$/, "t")) && this.known.size > 1)
      return STACK_ROWS.aside;
    return this.page.report.ranks.length > 2 ? STACK_ROWS.inRanks : STACK_ROWS.alone;
  }

  private learn({ tracks }: Trace): void {
    const count = this.known.size;
    for (const track of tracks) {
      const rows = Math.max(track.rows.length, this.known.get(track.key)?.rows ?? 0);
      this.known.set(track.key, { track, rows });
    }
    if (this.known.size > count)
      this.known = new Map([...this.known].sort(([, a], [, b]) => compareTracks(a.track, b.track)));
  }

  private add(lane: Omit<Lane, "top" | "height">, rows: number): void {
    const height = TITLE_HEIGHT + rows * ROW_HEIGHT;
    this.lanes.push({ ...lane, top: this.height, height });
    this.height += height;
  }

  private addStrip(strip: GpuStrip, rank: number): void {
    const label = this.page.report.gpus.find(({ id }) => id === strip.gpu)?.label ?? "?";
    this.add({ key: `causes${strip.gpu}`, title: `GPU ${label} · causes`, rank, strip, rows: [],
      above: 0, below: 0, canFold: false }, 1.5);
  }
}
