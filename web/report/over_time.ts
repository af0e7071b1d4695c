// The card that has the timeline, its controls, and the charts on its time axis.
import { causeColour } from "../common/causes";
import { chart, each } from "../common/charts";
import { button, card, make, swatch, update } from "../common/dom";
import { frameLabel } from "../common/names";
import { MOVES } from "../common/surface";
import { bytes, celsius, duration, megahertz, percent, watts } from "../common/units";
import { causeWords } from "./data";
import { isNamed } from "./flame_graph";
import { Inspector } from "./inspector";
import { type Matcher, kindColour } from "./paint";
import type { Page, ReportView, Section } from "./section";
import type { Slice } from "./slices";
import { describeShares, shares } from "./strips";
import { Timeline } from "./timeline";
import { isMerged } from "./trace";

const MOMENT_S = 1e-9; // the span that a lone sample is given

const MOVES_HINT = "Drag to zoom, and Shift+drag to measure. W, A, S and D move.";
const EVENTS_HINT = " Click an event, or use the arrow keys, for its details.";

const CHARTS = [
  ["Power", watts, "gpus", "power_w"], ["Use", percent, "gpus", "util_pct"],
  ["Memory", bytes, "gpus", "mem_used_bytes"], ["Temperature", celsius, "gpus", "temp_c"],
  ["SM clock", megahertz, "gpus", "sm_clock_mhz"], ["Host CPU", percent, "hosts", "cpu_pct"],
] as const;

const MOVE_BUTTONS = [["◂", "a", "Earlier"], ["+", "w", "Zoom in"], ["−", "s", "Zoom out"],
  ["▸", "d", "Later"]] as const;

/** `text` is looked for within names, and `name` must be a whole one. */
function matcher(text: string, name: string): Matcher | undefined {
  const known = new Map<string, boolean>();
  const holds = (within: string) => known.get(within) ??
    Boolean(known.set(within, within.toLowerCase().includes(text.toLowerCase())).get(within));
  const isFrame = ({ kind }: Slice) => kind === "python" || kind === "frame";

  return name ? (slice) => slice.folded === name || slice.name === name ||
      (isFrame(slice) && slice.stack != null && isNamed(slice.stack, name))
    : text ? (slice) => holds(slice.name) ||
      (isFrame(slice) && slice.stack != null && holds(frameLabel(slice.stack))) : undefined;
}

function describeDetail({ report, server }: Page, { span, trace }: ReportView): string {
  const length = span[1] - span[0];
  const [noun, resolution] = trace.resolution ? ["events", trace.resolution]
    : ["the stacks' calls", trace.stackResolution];

  return (length <= MOMENT_S ? "One moment" : `${duration(length)} in view`) +
    (server.isLoading ? "; loading detail…" : !resolution ? ""
      : `; ${noun} under ${duration(resolution)} are merged` +
        (report.served ? " until you zoom" : " (gpuwhy serve shows each)"));
}

function legend({ report, whole }: Page): HTMLElement {
  const kinds = new Set<string>();
  const leftOut = report.timeline.left_out + report.host_stacks.left_out;

  whole.tracks.forEach(({ rows }) =>
    rows.forEach((row) => row.forEach(({ kind }) => kinds.add(kind))));
  return make("div",
    make(".legend", whole.strips.length > 0 && make("span.faint", "Causes"),
      ...shares(whole.strips, whole.span).map(([cause]) =>
        make("span", swatch(causeColour(cause)), causeWords(report, cause)))),
    make(".legend", make("span.faint", "Events"),
      ...[...kinds].map((kind) => make("span", swatch(kindColour(kind)), kind)),
      leftOut > 0 && `${leftOut} events have no track here.`));
}

export function overTime(page: Page): Section | undefined {
  const { report, address, whole } = page;
  const inspector = new Inspector(page);
  const timeline = whole.tracks.length > 0 ? new Timeline(page, inspector) : undefined;
  const charts = CHARTS
    .filter(([, , kind, metric]) =>
      report[kind].some((it) => whole.store.history(it, metric).length))
    .map(([title, unit, kind, metric]) => chart(title, unit, each(kind, metric)));
  if (!timeline && charts.length === 0)
    return undefined;

  let view: ReportView;
  const search = make("input") as HTMLInputElement;
  const [caption, absent, marked] = [make("span.faint"), make("b"), make("p.marked")];
  const named = button("", () => address.set({ name: "" }), "label.named-filter");
  const allHosts = button("All hosts", () => address.set({ host: "" }));
  const measure =
    button("Measure", () => address.set({ measure: address.get("measure") ? "" : "1" }));
  const unmark = () => button("Clear", () => address.set({ mark: "", why: "" }));
  const moves = MOVE_BUTTONS.map(([text, key, label]) => Object.assign(
    button(text, () => view.zoom(MOVES[key]?.(view.span) ?? null)),
    { ariaLabel: label, title: `${label} (${key.toUpperCase()})` }));

  search.type = "search";
  search.placeholder = search.ariaLabel = "Find by name";
  search.oninput = () => address.set({ find: search.value, name: "" });
  measure.title = "Makes a drag measure a span, as Shift does";

  function drawMark({ mark, trace }: ReportView): void {
    const strips = mark && mark[0] >= trace.span[0] && mark[1] <= trace.span[1] ? trace.strips
      : whole.strips;
    const causes =
      mark && describeShares(shares(strips, mark), (cause) => causeWords(report, cause));
    const isRough = mark && strips.some(({ bin }) => 20 * bin > mark[1] - mark[0]);

    update(marked, !mark ? [make("span.faint", MOVES_HINT, timeline && EVENTS_HINT)]
      : [make("b", address.get("why") ? `Marked for ${address.get("why")}: ` : "Measured: ",
        duration(mark[1] - mark[0])), ` from ${mark[0].toFixed(6)} s`,
      causes && `; ${isRough ? "about then, " : ""}${causes}`, " ", unmark()]);
  }

  return {
    element: card(timeline ? "Timeline" : "Over time",
      make(".controls", timeline && search, ...moves, button("Reset", () => view.zoom(null)),
        measure, allHosts, named, absent, caption),
      marked, timeline?.element, timeline && legend(page), inspector.element,
      ...charts.map((panel) => panel.element)),
    askedFor: (changes) => timeline?.scrollAgain(changes),
    draw(now) {
      view = now;
      if (search.value !== address.get("find"))
        search.value = address.get("find");
      named.hidden = !address.get("name");
      named.textContent = `✕ ${address.get("name")}`;
      allHosts.hidden = !address.get("host");
      measure.ariaPressed = `${Boolean(address.get("measure"))}`;
      caption.textContent = describeDetail(page, view);
      drawMark(view);
      inspector.draw(view);
      if (timeline)
        timeline.matches = matcher(address.get("find"), address.get("name"));
      timeline?.draw(view);
      absent.textContent = page.server.isLoading || !timeline?.matches || timeline.hasMatch ? ""
        : isMerged(view.trace)
          ? "None is in view, unless among the merged events." : "None is in view.";
      charts.forEach((panel) => panel.draw(view));
    },
  };
}
