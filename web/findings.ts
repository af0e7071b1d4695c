// Findings and notes, as the dashboard and the report both show them.
import { type Child, make } from "./dom";
import { duration, joules } from "./units";

/** Ranks in a hang that have the same stack. The innermost frame comes first. */
interface RankGroup {
  ranks: number[];
  culprit: boolean;
  doing: string;
  frames: { function?: string; file?: string; line?: number }[];
}

export interface Finding {
  id: string;
  severity: "info" | "warning" | "error";
  message: string;
  fix: string;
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

/** "ranks 0-5, 7" */
function nameRanks(ranks: number[]): string {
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
    make("code", frames.map((frame) => `${frame.function ?? "?"}${frame.line === undefined ? ""
      : ` (${frame.file?.split("/").pop() ?? ""}:${frame.line})`}`).join(" < "))]);

  return make(".rank-stacks", ...rows,
    groups.length > GROUPS_SHOWN && make("span.faint", `and ${groups.length - GROUPS_SHOWN} more`));
}

export function findingBox(finding: Finding, action?: Child): HTMLElement {
  return make(`.finding.${finding.severity}`,
    make(".heading", make("b", finding.id), make("span.faint", cost(finding)), action),
    make("p", finding.message),
    finding.stacks && stackRows(finding.stacks),
    make("p.faint", make("b", "Fix: "), finding.fix));
}

/** As in a terminal, a note names its host if there are several, and the device of a hung call. */
export function noteBoxes(notes: Note[], devices: { host: string }[]): HTMLElement[] {
  const severalHosts = devices.some(({ host }) => host !== devices[0]?.host);
  return notes.map(({ code, message, host, device }) => make("p.note",
    severalHosts && host && `${host}: `, code === "call-hung" && device && `On ${device}: `,
    message));
}
