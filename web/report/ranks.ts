// Ranks against time: a row for each. A straggler is the row that does not wait.
import { causeColour } from "../common/causes";
import { fill, make, onKeys, onWidth, swatch } from "../common/dom";
import { nameRanks } from "../common/findings";
import { AXIS_WIDTH, Surface } from "../common/surface";
import { themed } from "../common/theme";
import { duration } from "../common/units";
import { type HungRank, causeWords } from "./data";
import { AXIS_HEIGHT, paintAxis, prepare } from "./paint";
import type { Page, ReportView, Section } from "./section";
import type { Slice } from "./slices";
import { type Strip, describeShares, paintStrip, shares } from "./strips";
import type { Trace } from "./trace";

const ROW_MAX = 26;
const USUAL_HEIGHT = 320;
const LABEL_HEIGHT = 13;
const THIN_ROW = 4;

const NAMES = ["", "outside-mpi", "peer-wait", "hung", "culprit"];
const WORDS: Record<string, string> = {
  "outside-mpi": "outside MPI", "peer-wait": "in MPI", hung: "stuck in a call",
  culprit: "waited for",
};

function extend(strip: Strip, until: number, name: string): void {
  if (until > (strip.ends.at(-1) ?? strip.start)) {
    strip.ends.push(until);
    strip.causes.push(NAMES.indexOf(name));
  }
}

/** A rank is in MPI while any of its threads is. It is known to run from `from` until `to`. */
function mpiStrip(trace: Trace, calls: Slice[], [from, to]: number[], hung?: HungRank): Strip {
  const strip: Strip =
    { start: trace.span[0], bin: trace.resolution, ends: [], causes: [], names: NAMES };
  const until = hung?.from_s ?? to ?? 0;

  extend(strip, Math.min(from ?? 0, until), "");
  for (const { start, end, filled } of calls.sort((a, b) => a.start - b.start)) {
    extend(strip, Math.min(start, until), "outside-mpi");
    extend(strip, Math.min(start + (end - start) * filled, until), "peer-wait");
  }
  extend(strip, until, "outside-mpi");
  if (hung)
    extend(strip, hung.to_s, hung.call ? "hung" : "culprit");
  return strip;
}

function groupByRank({ tracks }: Trace): Map<number, Slice[][]> {
  const rows = new Map<number, Slice[][]>();
  tracks.forEach((track) => rows.set(track.rank, [...rows.get(track.rank) ?? [], ...track.rows]));
  return rows;
}

const mpiCalls = (rows: Slice[][] = []) =>
  rows.flatMap((row) => row.filter(({ kind }) => kind === "mpi"));

export class Ranks implements Section {
  element: HTMLElement;
  private canvas = make("canvas") as HTMLCanvasElement;
  private caption = make("p.caption.floats");
  private outline = make(".chosen-rank");
  private view!: ReportView;
  private surface = new Surface(() => this.view, this.canvas);
  private rowHeight: number;
  private culprits: Set<number>;
  private hung: Map<number, HungRank>;
  private extents = new Map<number, number[]>();
  /** The rows show MPI or, if there is none, the causes of each rank's GPU. */
  private showsMpi: boolean;
  private strips: (Strip | undefined)[] = [];
  private stripsOf?: Trace;
  private chosen = -1;
  private painted: unknown[] = [];

  static of(page: Page): Ranks | undefined {
    const ranks = page.report.ranks.length > 1 ? new Ranks(page) : undefined;
    return ranks?.makeStrips(page.whole).some(Boolean) ? ranks : undefined;
  }

  private constructor(private page: Page) {
    const { ranks, findings, hung_ranks } = page.report;
    const rows = groupByRank(page.whole);

    this.rowHeight = Math.min(Math.max(Math.floor(USUAL_HEIGHT / ranks.length), 1), ROW_MAX);
    this.culprits = new Set(findings.flatMap((finding) => finding.ranks));
    this.hung = new Map(hung_ranks.map((each) => [each.rank, each]));
    this.showsMpi = hung_ranks.length > 0 || [...rows.values()].some((own) => mpiCalls(own).length);
    rows.forEach((own, rank) => this.extents.set(rank, [
      Math.min(...own.map((row) => row[0]?.start ?? Infinity)),
      Math.max(...own.map((row) => row.at(-1)?.end ?? -Infinity))]));

    const present = shares(this.makeStrips(page.whole).filter((it) => it != null), page.whole.span);
    const culprits = [...this.culprits].sort((a, b) => a - b);
    this.element = make("section.card",
      make(".titles", make("h2", "Ranks against time"), make("span.faint",
        this.showsMpi ? "A straggler is the rank that waits least." : "Each rank's GPU, by cause."),
      culprits.length > 0 && make("span.alarm", `The findings name ${nameRanks(culprits)}.`)),
      make(".legend", ...present.filter(([name, part]) => part > 0.002 || name in WORDS)
        .map(([name]) => make("span", swatch(causeColour(name)), this.words(name))),
      this.rowHeight < THIN_ROW && make("span.faint", "Rows this thin mix the colours.")),
      this.surface.element, this.caption);
    this.surface.element.append(this.outline);
    this.listen();
  }

  draw(view: ReportView): void {
    this.view = view;
    this.makeStrips(view.trace);
    // Painting a thousand ranks takes long enough to be felt on each key of a search.
    const wanted = [view.trace, ...view.span, themed("faint")];
    if (wanted.some((each, i) => each !== this.painted[i]))
      this.paint();
    this.painted = wanted;
    this.surface.drawMark();
    this.describe();
  }

  private listen(): void {
    const last = this.page.report.ranks.length - 1;
    const choose = (row: number) => {
      this.chosen = row;
      this.describe();
    };
    const show = () => this.page.report.ranks[this.chosen] &&
      this.page.lead("timeline", { rank: `${this.page.report.ranks[this.chosen]?.rank}` });

    onWidth(this.surface.element, () => this.view && this.paint());
    this.surface.onHover = (at) =>
      choose(at ? Math.floor((at.y - AXIS_HEIGHT) / this.rowHeight) : -1);
    this.surface.onClick = (at) => {
      this.surface.onHover?.(at);
      if (at.x < AXIS_WIDTH)
        show();
    };
    onKeys(this.surface.element, "Ranks against time. The arrow keys choose a rank, and Enter " +
      "shows its tracks.", {
      ArrowUp: () => choose(Math.max(this.chosen - 1, 0)),
      ArrowDown: () => choose(Math.min(this.chosen + 1, last)),
      Enter: show,
    });
    this.caption.ariaLive = "polite";
  }

  private words(name: string): string {
    return (this.showsMpi && WORDS[name]) || causeWords(this.page.report, name);
  }

  private makeStrips(trace: Trace): (Strip | undefined)[] {
    if (this.stripsOf === trace)
      return this.strips;
    const rows = groupByRank(trace);
    const byDevice = new Map(trace.strips.map((strip) => [strip.device, strip]));

    this.stripsOf = trace;
    return (this.strips = this.page.report.ranks.map(({ rank, device = -1 }) => {
      const [extent, hung] = [this.extents.get(rank), this.hung.get(rank)];
      return !this.showsMpi ? byDevice.get(device)
        : (extent || hung) && mpiStrip(trace, mpiCalls(rows.get(rank)), extent ?? [Infinity], hung);
    }));
  }

  private describe(): void {
    const [row, strip] = [this.page.report.ranks[this.chosen], this.strips[this.chosen]];
    const hung = row && this.hung.get(row.rank);

    this.outline.hidden = !row;
    this.outline.style.cssText =
      `top:${AXIS_HEIGHT + this.chosen * this.rowHeight}px;height:${this.rowHeight}px`;
    fill(this.caption, !row ? [make("span.faint", "Click a rank's name to see its tracks.")] : [
      make("b", `Rank ${row.rank}: `),
      strip && describeShares(shares([strip], this.view.span), (name) => this.words(name)) ||
        "nothing was traced in this span",
      hung && `. For the last ${duration(hung.to_s - hung.from_s)} it was ${
        hung.call ? `in ${hung.call}` : hung.dead ? "dead" : "not in MPI"}.`]);
  }

  /** The culprits are labelled first, and the others where there is room. */
  private paintLabels(context: CanvasRenderingContext2D): void {
    const rows = this.page.report.ranks.map(({ rank }, index) => ({
      rank, y: AXIS_HEIGHT + (index + 0.5) * this.rowHeight, isCulprit: this.culprits.has(rank),
    }));
    const every = 2 ** Math.max(Math.ceil(Math.log2(LABEL_HEIGHT / this.rowHeight)), 0);
    const taken: number[] = [];

    context.textAlign = "right";
    for (const { rank, y, isCulprit } of [...rows.filter((row) => row.isCulprit),
      ...rows.filter((_, index) => index % every === 0)]) {
      if (taken.some((other) => Math.abs(other - y) < LABEL_HEIGHT - 1))
        continue;
      taken.push(y);
      context.fillStyle = themed(isCulprit ? "error" : "faint");
      context.fillText(`${isCulprit ? "▶ " : ""}Rank ${rank}`, AXIS_WIDTH - 4, y + 4,
        AXIS_WIDTH - 4);
    }
  }

  private paint(): void {
    const { width } = this.surface;
    const height = AXIS_HEIGHT + this.strips.length * this.rowHeight + 6;
    const context = prepare(this.canvas, this.surface.element.clientWidth, height);
    if (!context || width <= 0)
      return;

    this.strips.forEach((strip, index) => strip && paintStrip(context, strip, this.view.span, {
      left: AXIS_WIDTH, top: AXIS_HEIGHT + index * this.rowHeight, width,
      height: this.rowHeight - (this.rowHeight > 6 ? 2 : 0),
    }));
    paintAxis(context, this.view, width, height);
    this.paintLabels(context);
    this.surface.drawMark();
  }
}
