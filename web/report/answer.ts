// What the report opens with: the verdict, the account, and the things to do. Each leads to its
// evidence.
import { barPart, causeColour } from "../common/causes";
import { type Child, button, card, fill, make, meter, paragraphs, swatch } from "../common/dom";
import { type Finding, type Place, findingBox, noteBoxes } from "../common/findings";
import { distinguish, framePlace } from "../common/names";
import { duration, joules, share } from "../common/units";
import { type AccountRow, causeWords } from "./data";
import { type Weight, framesOf } from "./flame_graph";
import { hasFinerDetail, isOnTimeline, momentOf, momentOfCause, showName } from "./moments";
import { type Page, type Section, marking } from "./section";

const PLACES_SHOWN = 5;
const LEAST_PCT = 0.5;
const WORK = ["compute", "copy", "communication"];

function placeRows(places: Place[], action: (place: Place) => (() => void) | false): HTMLElement {
  const short = distinguish(places.map(({ description }) => description));
  return make(".places", ...places.flatMap((place) => {
    const act = action(place);
    const text = short(place.description);
    const name = act ? button(text, act, "link.label.leads") : make("span.label", text);
    name.title = place.description;
    return [make("span.number", share(place.pct)), meter(place.pct / 100, "var(--accent)"),
      make(".place", name, place.file && make("span.code.faint", framePlace(place)))];
  }));
}

/** A line leads to its frames in the flame graph, if it has time there. Else it leads to events. */
function linesOf(page: Page, places: Place[], flame: Weight): HTMLElement {
  return placeRows(places, (place) => {
    const name = (place.file ? place.function : place.name) ?? "";
    const frames = place.file && framesOf(page.report.flame_graph, place, flame);
    if (frames)
      return () => page.lead("flame-graph", frames);
    return (isOnTimeline(page, name) || (!place.file && name !== "" && hasFinerDetail(page))) &&
      (() => showName(page, name));
  });
}

/** The rows of a table that have the most of a figure. */
function topOf(page: Page, key: string, figure: string): Place[] {
  const table = page.report.tables.find((each) => each.key === key);
  const column = table?.columns.findIndex((each) => each.key === figure) ?? -1;
  const fileColumn = table?.columns.findIndex((each) => each.heading === "File") ?? -1;
  const rows = table?.rows ?? [];
  const time = (row: typeof rows[0]) => Number(row[column] ?? 0);
  const total = rows.reduce((sum, row) => sum + time(row), 0);

  return rows.filter(time).sort((a, b) => time(b) - time(a)).slice(0, PLACES_SHOWN).map((row) => {
    const description = String(row[0]);
    const file = fileColumn < 0 ? undefined : String(row[fileColumn]);
    const name = file ? description.slice(0, description.lastIndexOf(" (")) : description;
    return { name, description, function: name, file, pct: 100 * time(row) / total };
  });
}

/** The host is behind a gap. Work is behind the rest. */
function evidenceOf(page: Page, { cause, where }: AccountRow): Child[] {
  const lists: [string, Place[]][] = cause === "compute"
    ? [["The lines that launched the most GPU work", topOf(page, "lines", "gpu_ns")],
      ["The longest kernels, of all kernels' time", topOf(page, "kernels", "total_ns")]]
    : cause === "copy" ? [["The copies, of all copies' time", topOf(page, "transfers", "total_ns")]]
      : where.length > 0 ? [["The host was in", where]]
        : cause === "communication" || cause === "peer-wait"
          ? [["The collectives, of all their time", topOf(page, "collectives", "total_ns")]] : [];
  const shown = lists.filter(([, places]) => places.length > 0);
  const moment = momentOfCause(page, cause);

  return [
    ...shown.flatMap(([heading, places]) =>
      [make("h2", heading), linesOf(page, places, WORK.includes(cause) ? "gpu" : "idle")]),
    shown.length === 0 && make("p.faint", "The trace ties this time to no place in the program."),
    make(".controls", moment && button("Show when", () =>
      page.lead("timeline", marking(moment, causeWords(page.report, cause)))))];
}

function account(page: Page): Section {
  const { report, address } = page;
  const rows = report.answer.account.filter(({ pct }, i) => pct >= LEAST_PCT / 10 || i === 0);
  const figures = ({ ns, energy_j }: AccountRow) =>
    [duration(ns / 1e9), energy_j != null ? joules(energy_j) : ""];
  const toggle = (cause: string) =>
    address.set({ cause: address.get("cause") === cause ? "" : cause });
  const total = (figure: (row: AccountRow) => number) =>
    report.answer.account.reduce((sum, row) => sum + figure(row), 0);
  const energy = total(({ energy_j }) => energy_j ?? NaN);

  const bar = make(".stacked.account", ...rows.map((row) => {
    const part = barPart("button", row.cause, row.pct / 100,
      figures(row).filter(Boolean).join(" · "));
    part.title = part.ariaLabel = `${causeWords(report, row.cause)}: ${part.title}`;
    part.tabIndex = -1;
    part.onclick = () => toggle(row.cause);
    return part;
  }));
  const entries = rows.map((row) => {
    const [time, energyText] = figures(row);
    const opener = button("", () => toggle(row.cause), "link.cause");
    fill(opener, [make("b.number", share(row.pct)),
      make("span.words", swatch(causeColour(row.cause)), causeWords(report, row.cause)),
      make("span.number", time), make("span.number", energyText),
      make("span.faint.remark", row.remark)]);
    return { row, opener, evidence: make(".evidence") };
  });

  return {
    element: make("section.card",
      make(".titles", make("h2", "Where the time went"), make("span.faint", report.answer.scope),
        make("b.when", duration(total(({ ns }) => ns) / 1e9),
          energy >= 0 && ` · ${joules(energy)}`)),
      bar, make(".causes", ...entries.flatMap(({ opener, evidence }) => [opener, evidence]))),
    draw: () => entries.forEach(({ row, opener, evidence }) => {
      evidence.hidden = address.get("cause") !== row.cause;
      opener.ariaExpanded = `${!evidence.hidden}`;
      if (!evidence.hidden && !evidence.hasChildNodes())
        fill(evidence, evidenceOf(page, row));
    }),
  };
}

function findingCard(page: Page, finding: Finding, index: number): HTMLElement {
  const moment = momentOf(page, finding);
  const places = finding.where.filter(({ pct }) => pct >= 10).slice(0, 3);
  const weight = WORK.includes(finding.cause ?? "") ? "gpu"
    : finding.cause || page.report.flame_graph.totals[1] ? "idle" : "cpu";
  const hasRanks = finding.ranks.length > 0 && page.report.ranks.length > 1;

  return findingBox(finding, page.report.answer.savings[index],
    places.length > 0 && linesOf(page, places, weight),
    (moment || hasRanks) && make(".controls",
      moment && button("Show when", () => page.lead("timeline",
        { ...marking(moment, finding.id), rank: `${finding.ranks[0] ?? ""}` })),
      hasRanks && button("Show the ranks", () => page.lead("ranks", { t: "" }))));
}

export function answer(page: Page): Section {
  const { answer: { verdict, all_clear, idle, idle_heading, remarks, caveats, account: rows },
    findings, notes, gpus, hosts } = page.report;
  const tone = ["error", "warning"].find((level) => findings.some((it) => it.severity === level));
  const causes = rows.length > 0 ? account(page) : undefined;
  const facts = [causes?.element,
    idle && card(idle_heading ?? "", linesOf(page, idle, "idle")),
    remarks.length > 0 && make(".card", paragraphs(remarks))];

  return {
    element: make("section.stack",
      make(`h1.${all_clear ? "good" : tone ?? ""}`, verdict),
      make(findings[0]?.severity === "error" ? ".columns.urgent" : ".columns",
        make(".stack", ...facts),
        make(".stack.findings", ...findings.map((each, i) => findingCard(page, each, i)))),
      caveats && make("p", caveats),
      ...noteBoxes(notes, [...gpus, ...hosts])),
    draw: causes?.draw,
  };
}
