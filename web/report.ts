// The report of a finished job. Its data is in the page; a server can add detail on a zoom.
import { chart, each } from "./charts";
import { button, card, fill, make, swatch } from "./dom";
import { withToken } from "./feed";
import { type Finding, type Note, findingBox, noteBoxes } from "./findings";
import { type PackedTimeline, type Track, unpackTracks } from "./slices";
import { kindColour } from "./paint";
import { type Device, type Readings, Store } from "./store";
import { type Matrix, type Table, matrixCard, sortable } from "./tables";
import { themeButton } from "./theme";
import { Timeline } from "./timeline";
import { bytes, celsius, duration, greatest, megahertz, percent, watts } from "./units";
import { type Span, type View, styleDevices } from "./view";

interface Detail {
  from_s: number;
  to_s: number;
  readings: Readings;
  timeline: PackedTimeline;
}

interface Report extends Detail {
  served: boolean;
  can_give_all_clear: boolean;
  /** Only of a job that is dead, or whose GPU work was traced. */
  verdict?: string;
  /** What was recorded, and short facts about it, such as "4 ranks". */
  subject: string;
  facts: string[];
  /** A paragraph with no label continues the one before. */
  totals: { label?: string; text: string }[];
  findings: Finding[];
  notes: Note[];
  gpus: Device[];
  hosts: Device[];
  tables: Table[];
  matrix: Matrix;
}

interface UnpackedDetail {
  span: Span;
  store: Store;
  tracks: Track[];
  resolution: number;
}

const NARROWEST_S = 1e-7;
const MOMENT_S = 1e-9; // the span that a lone sample is given
const SETTLE_MS = 200;

function unpack({ from_s, to_s, readings, timeline }: Detail): UnpackedDetail {
  const store = new Store();
  store.add(readings);
  const tracks = unpackTracks(timeline);
  return { span: [from_s, to_s], store, tracks, resolution: timeline.resolution_s };
}

const report: Report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const whole = unpack(report);
let detail = whole;
let span = whole.span;
let host = "";
let frame = 0;
let detailTimer = 0;

const timeline = new Timeline();
const search = make("input") as HTMLInputElement;
const caption = make("span.faint");
const allHosts = button("All hosts", () => chooseHost(""));
const charts = ([
  ["Power", watts, "gpus", "power_w"], ["Use", percent, "gpus", "util_pct"],
  ["Memory", bytes, "gpus", "mem_used_bytes"], ["Temperature", celsius, "gpus", "temp_c"],
  ["SM clock", megahertz, "gpus", "sm_clock_mhz"], ["Host CPU", percent, "hosts", "cpu_pct"],
] as const)
  .filter(([, , kind, metric]) => report[kind].some((it) => whole.store.history(it, metric).length))
  .map(([title, unit, kind, metric]) => chart(title, unit, each(kind, metric)));

function currentDetail(): UnpackedDetail {
  return detail.span[0] <= span[0] && span[1] <= detail.span[1] ? detail : whole;
}

/** Fetches twice the span that is in view, so that a small move needs no new request. */
async function fetchDetail(): Promise<void> {
  const [from, to] = span;
  const { resolution, store } = currentDetail();
  const coarse = resolution > 0 || store.step > Math.max(0.001, (to - from) / 300);
  if (!coarse || 4 * (to - from) > currentDetail().span[1] - currentDetail().span[0])
    return;
  const [from_s, to_s] = [from - (to - from) / 2, to + (to - from) / 2];
  const response = await fetch(withToken("detail", { from_s: `${from_s}`, to_s: `${to_s}` }));
  detail = response.ok ? unpack(await response.json()) : detail;
  redraw();
}

function zoom(wanted: Span | null): void {
  const [first, last] = whole.span;
  const [from, to] = wanted ?? whole.span;
  const length = Math.min(Math.max(to - from, NARROWEST_S), last - first);
  const start = Math.max(Math.min(from, last - length), first);

  span = [start, Math.min(start + length, last)];
  redraw();
  clearTimeout(detailTimer);
  if (report.served)
    detailTimer = setTimeout(() => fetchDetail().catch(() => undefined), SETTLE_MS);
}

/** Scales the span about its middle, and moves it by a part of its length. */
function step(factor: number, move = 0): void {
  const [middle, half] = [(span[0] + span[1]) / 2, (span[1] - span[0]) / 2];
  zoom([middle + half * (2 * move - factor), middle + half * (2 * move + factor)]);
}

function chooseHost(name: string): void {
  host = name;
  redraw();
}

function redraw(): void {
  frame ||= requestAnimationFrame(() => {
    const { store, tracks, resolution } = currentDetail();
    const view: View = {
      store, span, zoom, chooseHost, finished: true, origin: 0, times: store.times(),
      gpus: styleDevices(report.gpus, host, "GPU "), hosts: styleDevices(report.hosts, host, ""),
    };
    frame = 0;
    allHosts.hidden = !host;
    const length = span[1] - span[0];
    const inView = length <= MOMENT_S ? "One moment" : `${duration(length)} in view`;
    caption.textContent = inView + (!resolution ? ""
      : `; events under ${duration(resolution)} are merged` +
        (report.served ? " until you zoom" : " (gpuwhy serve shows each)"));
    timeline.draw(view, tracks);
    charts.forEach((panel) => panel.draw(view));
  });
}

function find(text: string): void {
  const wanted = (search.value = text).toLowerCase();
  const known = new Map<string, boolean>();
  timeline.matches = !wanted ? undefined : (name) =>
    known.get(name) ?? Boolean(known.set(name, name.toLowerCase().includes(wanted)).get(name));
  redraw();
}

function timelineCard(): HTMLElement {
  const moves =
    { a: () => step(1, -0.3), w: () => step(0.5), s: () => step(2), d: () => step(1, 0.3) };
  const kinds = new Set(whole.tracks.flatMap(({ rows }) => rows.flat().map(({ kind }) => kind)));
  const traced = whole.tracks.length > 0;

  search.type = "search";
  search.placeholder = "Find by name";
  search.oninput = () => find(search.value);
  document.onkeydown = (event) => {
    if (event.target !== search && !event.ctrlKey && !event.metaKey && event.key in moves)
      moves[event.key as keyof typeof moves]();
  };
  return card(traced ? "Timeline" : "Over time",
    make(".controls", traced && search, button("◂", moves.a), button("+", moves.w),
      button("−", moves.s), button("▸", moves.d), button("Reset", () => zoom(null)), allHosts,
      caption),
    traced && timeline.element,
    make(".legend", ...[...kinds].map((kind) => make("span", swatch(kindColour(kind)), kind)),
      report.timeline.left_out > 0 && `${report.timeline.left_out} events have no track here.`,
      make("span.faint.when", "Drag to zoom; or Ctrl+wheel, or W, A, S and D")),
    ...charts.map((panel) => panel.element));
}

const overTime = timelineCard();

function momentButton({ from_s: from, to_s: to }: Finding): HTMLElement | false {
  return from != null && to != null && button("Show when", () => {
    zoom([from - (to - from) / 4, to + (to - from) / 4]);
    overTime.scrollIntoView();
  });
}

function findAndShow(name: string): void {
  find(name);
  overTime.scrollIntoView();
}

/** For a job with samples alone and no findings, which may only be for want of evidence. */
function verdict(): HTMLElement {
  const own = report.gpus.filter((gpu) => gpu.in_job);
  const use = greatest(own.map((gpu) => whole.store.value(gpu, "util_pct")));

  if (report.notes.some((note) => note.code === "trace-partial"))
    return make("h1", "Too little was traced to judge.");
  if (use && !report.can_give_all_clear)
    return make("h1", "Not every GPU could be judged; see the notes.");
  if (use)
    return make("h1.good", "Nothing looks wrong.");
  return make("h1", use === 0 || (own.length === 0 && report.gpus.length > 0)
    ? "No GPU was in use." : "How busy the GPUs were is not known.");
}

const totals = report.totals.flatMap(({ label, text }) => [make("b", label), make("span", text)]);
const heading = make("span.subject", report.subject,
  ...report.facts.map((fact) => make("span.fact", fact)));
const dashboard = make("a", "Dashboard") as HTMLAnchorElement;

dashboard.href = withToken("");
document.title = `${report.subject}: ${report.facts.join(", ")}`;
document.body.append(
  make("header.ruled", make("b.brand", "gpuwhy"), heading,
    make(".controls", report.served && dashboard, themeButton(redraw))),
  fill(make("main"), [
    report.verdict ? make("h1", report.verdict) : report.findings.length === 0 && verdict(),
    ...report.findings.map((finding) => findingBox(finding, momentButton(finding))),
    totals.length > 0 && make(".card.totals", ...totals),
    ...noteBoxes(report.notes, [...report.gpus, ...report.hosts]),
    overTime,
    ...report.tables.map((table) => sortable(table, findAndShow)),
    report.matrix.bytes.length > 0 && matrixCard(report.matrix)]));
redraw();
