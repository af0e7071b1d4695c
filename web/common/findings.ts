// Findings and notes, as the dashboard and the report both show them.
import { type Child, make } from "./dom";
import { type Frame, frameLabel } from "./names";
import { duration, joules } from "./units";

/** Ranks in a hang that have the same stack. The innermost frame comes first. */
interface RankGroup {
  ranks: number[];
  culprit: boolean;
  doing: string;
  frames: Frame[];
}

/** Somewhere in the program that took time. */
export interface Place extends Frame {
  name?: string;
  description: string;
  pct: number;
}

export interface Finding {
  id: string;
  severity: "info" | "warning" | "error";
  message: string;
  fix: string;
  cause?: string;
  where: Place[];
  /** The host of each of its GPUs. */
  hosts: string[];
  ranks: number[];
  saving_s?: number;
  saving_is_limit?: boolean;
  lost_gpu_s?: number;
  lost_j?: number;
  from_s?: number;
  to_s?: number;
  stacks?: RankGroup[];
}

export interface Note {
  code: string;
  message: string;
  device?: string;
  host?: string;
}

/** A saving says more than the cost does, so it takes the cost's place. */
function cost(finding: Finding): string {
  const { saving_s: saving, lost_gpu_s: seconds, lost_j: energy } = finding;

  if (saving)
    return `a fix saves ${finding.saving_is_limit ? "at most" : "about"} ${duration(saving)}`;
  return seconds ? `${duration(seconds)} of GPU time${energy ? `, ${joules(energy)}` : ""}` : "";
}

const GROUPS_SHOWN = 12;
const SPANS_SHOWN = 6;
const NOTES_SHOWN = 4;

/** "ranks 0-5, 7" */
export function nameRanks(ranks: number[]): string {
  const starts = ranks.filter((rank, i) => ranks[i - 1] !== rank - 1);
  const ends = ranks.filter((rank, i) => ranks[i + 1] !== rank + 1);
  const spans = starts.map((start, i) => start === ends[i] ? `${start}` : `${start}-${ends[i]}`);

  return `rank${ranks.length > 1 ? "s" : ""} ${spans.slice(0, SPANS_SHOWN).join(", ")}${
    spans.length > SPANS_SHOWN ? `… (${ranks.length} in all)` : ""}`;
}

function stackRows(groups: RankGroup[]): HTMLElement {
  const rows = groups.slice(0, GROUPS_SHOWN).flatMap(({ ranks, culprit, doing, frames }) => [
    make(culprit ? "b" : "span", nameRanks(ranks)),
    make("span", doing),
    make("code", frames.map(frameLabel).join(" < "))]);

  return make(".rank-stacks", ...rows,
    groups.length > GROUPS_SHOWN && make("span.faint", `and ${groups.length - GROUPS_SHOWN} more`));
}

/** `saving` is a sentence on what the fix would save. */
export function findingBox(finding: Finding, saving = "", ...evidence: Child[]): HTMLElement {
  const severity = finding.severity === "info" ? "a chance" : finding.severity;
  return make(`.finding.${finding.severity}`,
    make(".heading", make("b", finding.id), make("span.faint", severity),
      make("span.saving", saving ? saving.replace(/\.$/, "") : cost(finding))),
    make("p", finding.message),
    finding.stacks && stackRows(finding.stacks),
    make("p.fix", make("b", "Fix: "), finding.fix),
    ...evidence);
}

/** As in a terminal, a note names its host if there are several, and the device of a hung call. */
export function noteBoxes(notes: Note[], devices: { host: string }[]): Child[] {
  const severalHosts = devices.some(({ host }) => host !== devices[0]?.host);
  const boxes = notes.map(({ code, message, host, device }) => make("p.note",
    severalHosts && host && `${host}: `, code === "call-hung" && device && `On ${device}: `,
    message));
  const more = boxes.splice(boxes.length > NOTES_SHOWN + 1 ? NOTES_SHOWN : Infinity);

  return [...boxes, more.length > 0 &&
    make("details", make("summary.faint", `${more.length} more notes`), ...more)];
}
