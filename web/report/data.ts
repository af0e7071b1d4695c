// The report's data, as src/report/html writes it. Times in seconds count from the job's start.
import type { Paragraph } from "../common/dom";
import type { Finding, Note, Place } from "../common/findings";
import type { Device, Readings } from "../common/store";
import type { Table } from "../common/tables";

export interface PackedTrack {
  title: string;
  rank: number;
  pid: number;
  id: number;
  on_gpu: boolean;
  device?: number;
  /** Ten numbers for each slice: see slices.ts. */
  slices: number[];
}

export interface PackedTimeline {
  tracks: PackedTrack[];
  kinds: string[];
  /** The words for each name that a stack sample can have. */
  states: Record<string, string>;
  names: string[];
  /** For a name with a per-call suffix, by its index: the name under which tables count it. */
  folded: Record<number, string>;
  arguments: [label: string, value: string][][];
  /** Four numbers for each: its caller, from 1; its function and file, in `frame_texts`; its
   * line. */
  frames: number[];
  frame_texts: string[];
  /** Events shorter than this are merged with their neighbours; 0 if none is. */
  resolution_s: number;
  left_out: number;
}

export interface PackedStrip {
  /** The GPU's id among the devices, and the one that its tracks have. */
  gpu: number;
  device: number;
  bin_ns: number;
  /** Pairs of a duration in nanoseconds and an index in `causes`, from `from_s` on. */
  segments: number[];
}

/** What depends on the span. A server gives it again for a shorter one. */
export interface Detail {
  from_s: number;
  to_s: number;
  readings: Readings;
  timeline: PackedTimeline;
  host_stacks: PackedTimeline;
  strips: PackedStrip[];
}

export interface CauseTime {
  cause: string;
  ns: number;
  pct: number;
  energy_j?: number;
}

export interface AccountRow extends CauseTime {
  remark?: string;
  where: Place[];
}

export interface Answer {
  verdict: string;
  all_clear: boolean;
  scope: string;
  account: AccountRow[];
  /** In place of an account, where stack samples found the host. */
  idle_heading?: string;
  idle?: Place[];
  /** A sentence for each finding, or "". */
  savings: string[];
  remarks: Paragraph[];
  caveats?: string;
}

export interface Step {
  number: number;
  start_ns: number;
  duration_ns: number;
  warm_up: boolean;
  stub?: boolean;
  slow?: boolean;
  energy_j?: number;
  time: CauseTime[];
}

export interface HungRank {
  rank: number;
  /** That it waits in. A rank with none is waited for. */
  call?: string;
  dead: boolean;
  from_s: number;
  to_s: number;
}

export interface PackedFlameGraph {
  /** Nanoseconds of GPU time, idleness and CPU time. */
  totals: number[];
  /** Seven numbers for each, in preorder: depth, function, file, line, and those three. */
  nodes: number[];
  texts: string[];
}

export interface RooflinePoint {
  name: string;
  shape: string;
  calls: number;
  ns: number;
  flops_per_byte: number;
  flops_per_s: number;
  /** Of the number format that it ran in. */
  peak?: number;
}

export interface Roofline {
  card?: string;
  bytes_per_s?: number;
  peaks: Record<string, number>;
  points: RooflinePoint[];
}

export interface Matrix {
  /** Row by row, from the sender. */
  bytes: number[];
  ranks_per_cell: number;
}

export interface Report extends Detail {
  served: boolean;
  /** What was recorded, and short facts about it, such as "4 ranks". */
  subject: string;
  facts: Paragraph[];
  totals: Paragraph[];
  causes: { name: string; words: string }[];
  answer: Answer;
  judged?: { from_s: number; to_s: number };
  steps?: { count: number; median_ns?: number; list: Step[] };
  findings: Finding[];
  notes: Note[];
  gpus: Device[];
  hosts: Device[];
  ranks: { rank: number; device?: number }[];
  hung_ranks: HungRank[];
  flame_graph: PackedFlameGraph;
  roofline: Roofline;
  tables: Table[];
  matrix: Matrix;
}

export function causeWords(report: Report, cause: string): string {
  return report.causes.find(({ name }) => name === cause)?.words ?? cause;
}

export function stepSpan({ start_ns, duration_ns }: Step): [number, number] {
  return [start_ns / 1e9, (start_ns + duration_ns) / 1e9];
}
