// Chooses the span that best shows a finding, a cause or a name. One that holds throughout would be
// the whole job, in which nothing can be made out.
import { spanText } from "../common/address";
import type { Finding } from "../common/findings";
import { mean } from "../common/units";
import type { Span } from "../common/view";
import { stepSpan } from "./data";
import type { Page } from "./section";
import { shares } from "./strips";
import { isMerged } from "./trace";

const WINDOWS = 12;
const MOST_OF_THE_JOB = 0.5;
/** The findings that samples show as GPUs that are little used. */
const OF_LOW_USE = ["low-utilization", "cpu-bound", "transfer-bound", "imbalance", "idle-gpu"];

/** The steady steps or, with none, overlapping windows of the judged span. */
function candidates({ report, whole }: Page): Span[] {
  const steps = report.steps?.list.filter((step) => !step.warm_up && !step.stub) ?? [];
  const [from, to] = report.judged ? [report.judged.from_s, report.judged.to_s] : whole.span;
  const length = (to - from) / WINDOWS;

  return steps.length > 1 && whole.tracks.length > 0 ? steps.map(stepSpan)
    : Array.from({ length: 2 * WINDOWS - 1 },
      (_, i) => [from + i * length / 2, from + (i + 2) * length / 2]);
}

/** Of those that score nearly the best, the middle one: the first may be the job's start. */
function best(spans: Span[], score: (span: Span) => number): Span | undefined {
  const scores = spans.map(score);
  const most = Math.max(...scores);
  const good = spans.filter((_, i) => (scores[i] ?? 0) >= 0.95 * most);
  return most > 0 ? good[good.length >> 1] : undefined;
}

export function momentOfCause(page: Page, cause: string): Span | undefined {
  return best(candidates(page), (span) => new Map(shares(page.whole.strips, span)).get(cause) ?? 0);
}

function momentOfLowUse(page: Page): Span | undefined {
  const { store, strips } = page.whole;
  const times = store.times();
  const histories = page.report.gpus.filter((gpu) => gpu.in_job)
    .map((gpu) => store.history(gpu, "util_pct"));
  const use = ([from, to]: Span) => mean(histories.flatMap((history) =>
    history.filter((_, slot) => (times[slot] ?? NaN) >= from && (times[slot] ?? NaN) < to)));

  return best(candidates(page), (span) => strips.length > 0
    ? 1 - (new Map(shares(strips, span)).get("compute") ?? 0) : 100 - (use(span) ?? 100));
}

export function momentOf(page: Page, finding: Finding): Span | undefined {
  const { from_s: from, to_s: to } = finding;
  const [first, last] = page.whole.span;
  const stated: Span | undefined = from != null && to != null ? [from, to] : undefined;
  const judged = page.report.judged;
  const isThroughout = !stated || (stated[0] === judged?.from_s && stated[1] === judged.to_s) ||
    (OF_LOW_USE.includes(finding.id) && stated[1] - stated[0] > MOST_OF_THE_JOB * (last - first));
  const cause = finding.cause ?? (finding.id === "straggler" ? "peer-wait" : "");

  if (!isThroughout)
    return stated;
  return (cause ? momentOfCause(page, cause) : undefined) ??
    (OF_LOW_USE.includes(finding.id) ? momentOfLowUse(page) : undefined) ??
    (finding.id === "straggler" ? best(candidates(page), () => 1) : stated);
}

export function isOnTimeline({ report }: Page, name: string): boolean {
  const { timeline, host_stacks: stacks } = report;
  return [timeline.names, Object.values(timeline.folded), stacks.names, stacks.frame_texts]
    .some((names) => names.includes(name));
}

export function hasFinerDetail({ report, whole }: Page): boolean {
  return Boolean(report.served) && isMerged(whole);
}

/** For a name that merging has hidden, a served report keeps its zoom or takes a typical span. */
export function showName(page: Page, name: string): void {
  const t = hasFinerDetail(page) && !isOnTimeline(page, name)
    ? page.address.get("t") || spanText(best(candidates(page), () => 1)) : "";
  page.lead("timeline", { find: "", name, t });
}
