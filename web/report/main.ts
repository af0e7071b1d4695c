// The report of a finished job. Its data is in the page; a server can add detail on a zoom.
import { Address, type Changes, spanText, withToken } from "../common/address";
import { button, keepingFocus, make, paragraphs } from "../common/dom";
import { listenForMoves } from "../common/surface";
import { sortable } from "../common/tables";
import { themeButton } from "../common/theme";
import { styleDevices, within } from "../common/view";
import { answer } from "./answer";
import type { Report } from "./data";
import { FlameGraph } from "./flame_graph";
import { matrix } from "./matrix";
import { showName } from "./moments";
import { overTime } from "./over_time";
import { Ranks } from "./ranks";
import { roofline } from "./roofline";
import type { Page, ReportView, Section } from "./section";
import { Server, waitForReport } from "./server";
import { steps } from "./steps";
import { unpackTrace } from "./trace";

const NARROWEST_S = 1e-7;

function makeView({ report, address, whole, server }: Page): ReportView {
  const span = within(address.span("t") ?? whole.span, whole.span, NARROWEST_S);
  const trace = server.traceFor(span);
  const host = address.get("host");
  const isZoomed = (some: number[]) => `${some}` !== `${within(whole.span, whole.span, 0)}`;

  return {
    span, trace, isZoomed: isZoomed(span), store: trace.store, times: trace.store.times(),
    finished: true, origin: 0, mark: address.span("mark"),
    measures: Boolean(address.get("measure")),
    gpus: styleDevices(report.gpus, host, "GPU "), hosts: styleDevices(report.hosts, host, ""),
    zoom(wanted) {
      const fitted = wanted && within(wanted, whole.span, NARROWEST_S);
      address.set({ t: fitted && isZoomed(fitted) ? spanText(fitted) : "",
        show: address.get("show") || "timeline" });
    },
    measure: (mark) => address.set({ mark: spanText(mark), why: "", measure: "" }),
    chooseHost: (name) => address.set({ host: name }),
  };
}

function tables(page: Page): Section {
  const { report, address } = page;
  const find = page.whole.tracks.length > 0 ? (name: string) => showName(page, name) : undefined;
  const parts = [...report.tables.map((table, i) => sortable(table, `sort${i}`, address, find)),
    matrix(report.matrix)];

  return {
    element: make("section.stack",
      report.totals.length > 0 && make(".card", paragraphs(report.totals)),
      ...parts.map((part) => part?.element)),
    draw: (view) => parts.forEach((part) => part?.draw?.(view)),
  };
}

/** Each has an id, and a title in the menu. */
function makeSections(page: Page): [string, string, Section][] {
  const all: [string, string, Section | undefined][] = [
    ["answer", "Answer", answer(page)], ["steps", "Steps", steps(page)],
    ["ranks", "Ranks", Ranks.of(page)], ["timeline", "Timeline", overTime(page)],
    ["flame-graph", "Flame graph", FlameGraph.of(page)], ["roofline", "Roofline", roofline(page)],
    ["tables", "Tables", tables(page)]];

  return all.flatMap(([id, title, section]) => {
    Object.assign(section?.element ?? {}, { id, tabIndex: -1 });
    return section?.element.hasChildNodes() ? [[id, title, section]] : [];
  });
}

function show(report: Report): void {
  const address = new Address("hash");
  const whole = unpackTrace(report, report);
  const page: Page = { report, address, whole, server: new Server(report, whole, redraw), lead };
  const sections = makeSections(page);
  const theme = themeButton(address);
  const banner = make("p.banner");
  const dashboard = make("a", "Dashboard") as HTMLAnchorElement;
  const facts = report.facts.map(({ text }) => text);
  let frame = 0;

  function draw(): void {
    const view = makeView(page);

    cancelAnimationFrame(frame);
    frame = 0;
    theme.draw();
    dashboard.href = withToken("", address.get("theme") ? { theme: address.get("theme") } : {});
    banner.hidden = !page.server.problem;
    banner.textContent = page.server.problem;
    sections.forEach(([, , section]) => section.draw?.(view));
  }

  function redraw(): void {
    frame ||= requestAnimationFrame(() => keepingFocus(draw));
  }

  function scrollTo(id: string): void {
    const { element } = sections.find(([own]) => own === id)?.[2] ?? {};
    element?.scrollIntoView();
    element?.focus({ preventScroll: true });
  }

  function lead(id: string, changes: Changes = {}): void {
    address.set({ ...changes, show: id });
    sections.forEach(([, , section]) => section.askedFor?.(changes));
    draw();
    scrollTo(id);
  }

  const menu =
    make("nav", ...sections.map(([id, title]) => button(title, () => lead(id), "link")));
  const subject = make("span.subject", report.subject);
  subject.title = report.subject;
  banner.role = "alert";
  document.title = `${report.subject.slice(0, 80)}: ${facts.join(", ")}`;
  document.body.append(
    make("header", make("b.brand", "gpuwhy"),
      make(".heading", subject, ...facts.map((fact) => make("span.fact", fact))),
      make(".controls", report.served && dashboard, theme.element)),
    make(".top", menu, banner),
    make("main", ...sections.map(([, , { element }]) => element)));
  address.onChange = redraw;
  listenForMoves(() => makeView(page));
  draw();
  // On a reload or Back, the browser restores the place itself.
  const [arrival] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  if (arrival?.type === "navigate")
    scrollTo(address.get("show"));
}

const report: Report | null = JSON.parse(document.getElementById("data")?.textContent ?? "");
if (report)
  show(report);
else
  void waitForReport();
