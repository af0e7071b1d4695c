// The colours of the account's causes, and a bar that is stacked by them.
import { make } from "./dom";

/** src/report/chart_account.c has the same. Work is in cool colours, and waiting in warm ones. */
const COLOURS: Record<string, string> = {
  compute: "#2f9e6e", communication: "#8465d1", copy: "#3b9bd6", "peer-wait": "#d9489c",
  input: "#e8731a", allocation: "#96622f", launch: "#e6b422", "host-code": "#d43d3d",
  queued: "#5d7290", unrecorded: "#a9b1ba",
  // These are no causes.
  idle: "#e8731a", "outside-mpi": "#bfe0d8", culprit: "#d43d3d", hung: "#8a2560",
};

const PALE = new Set(["launch", "unrecorded", "input", "idle", "copy", "compute"]);

export function causeColour(cause: string): string {
  return COLOURS[cause] ?? "#a9b1ba";
}

/** A part of a `.stacked` bar, `share` of its width. Its text shows only if it fits. */
export function barPart(tag: string, cause: string, share: number, text: string): HTMLElement {
  const part = make(`${tag}.part`, make("span", text));
  part.style.width = `${100 * share}%`;
  part.style.background = causeColour(cause);
  part.style.color = PALE.has(cause) ? "#10151b" : "#fff";
  part.title = text;
  return part;
}
