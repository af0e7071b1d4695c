// The live page: its menu and controls, and the redrawing of its panels.
import { button, fill, make } from "./dom";
import { Feed, withToken } from "./feed";
import { type Page, pages } from "./pages";
import { type Status, Store } from "./store";
import { themeButton } from "./theme";
import { type LiveView, type Panel, type Span, styleDevices } from "./view";

const SHORTEST_SPAN_S = 30;

const live = new Store();
const feed = new Feed(live, redraw);
let paused: Store | null = null;
let zoomed: Span | null = null;
let panels: Panel[] = [];
let frame = 0;

const subject = make("span.subject");
const state = make("span.state");
const banner = make("p.banner");
const menu = make("nav");
const main = make("main");
const report = make("a", "Report and timeline") as HTMLAnchorElement;
const hosts = make("select") as HTMLSelectElement;
const pause = button("Pause", () => setPaused(paused ? null : live.copy(), null));
const whole = button("Whole run", () => go(page(), { whole: setting("whole") ? "" : "1" }));

function setting(name: string): string {
  return new URLSearchParams(location.search).get(name) ?? "";
}

function page(): Page {
  return pages.find(({ route }) => route === location.pathname.split("/").pop()) ?? pages[0];
}

function address(route: string, changes: Record<string, string> = {}): string {
  const all = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  return withToken(route, Object.fromEntries(Object.entries(all).filter(([, value]) => value)));
}

function go(to: Page, changes: Record<string, string> = {}): void {
  history.pushState(null, "", address(to.route, changes));
  open();
}

function setPaused(store: Store | null, span: Span | null): void {
  [paused, zoomed] = [store, span];
  redraw();
}

function menuEntry(to: Page): HTMLElement {
  const link = make(to === page() ? "a.current" : "a", to.title) as HTMLAnchorElement;
  link.href = address(to.route);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey)
      return;
    event.preventDefault();
    go(to);
  };
  return link;
}

function open(): void {
  panels = page().panels();
  const latest = new Set(panels.flatMap((panel) => panel.latest ?? []));

  fill(menu, [...pages.map(menuEntry), report]);
  fill(main, panels.map((panel) => panel.element));
  feed.subscribe({
    cores: latest.delete("cores") ? "1" : "",
    latest: [...latest].join(),
    history: panels.flatMap((panel) => panel.history ?? []).join(),
    host: setting("host"),
    whole: setting("whole"),
  });
  setPaused(null, null);
}

function makeView(store: Store, status: Status): LiveView {
  const times = store.times();
  const [first = 0, last = first] = [times[0], times.at(-1)];
  const finished = status.state === "finished";
  const least = finished ? store.step : SHORTEST_SPAN_S;
  return {
    store,
    status,
    times,
    finished,
    origin: finished || !status.dated ? first : undefined,
    gpus: styleDevices(status.gpus, setting("host"), "GPU "),
    hosts: styleDevices(status.hosts, setting("host"), ""),
    span: zoomed ?? [Math.min(first, last - least), last],
    zoom: (span) => setPaused(span && (paused ?? live.copy()), span),
    chooseHost: (host) => host !== setting("host") && go(page(), { host }),
  };
}

function drawHosts(status: Status): void {
  const names = ["", ...new Set([...status.gpus, ...status.hosts].map(({ host }) => host))];
  if (names.join() !== [...hosts.options].map(({ value }) => value).join())
    fill(hosts, names.map((name) => new Option(name || "All hosts", name)));
  hosts.value = setting("host");
  hosts.hidden = names.length <= 2 && !setting("host");
}

function drawControls(status?: Status): void {
  const finished = status?.state === "finished";
  const word = feed.state === "refused" ? "stale" : feed.state !== "live" ? feed.state
    : finished ? "finished" : paused ? "paused" : "live";

  state.textContent = document.body.dataset.state = word;
  banner.hidden = word !== "stale";
  banner.textContent = feed.state === "refused"
    ? "The server has a new token. Open the URL that it printed."
    : "The server is not answering, so these figures are old. Reconnecting.";
  subject.textContent = status?.subject ?? "";
  document.title = `${page().title} · ${status?.subject ?? "gpuwhy"}`;
  pause.textContent = zoomed ? "Reset zoom" : paused ? "Resume" : "Pause";
  pause.hidden = finished && !paused;
  whole.textContent = setting("whole") ? "Recent" : "Whole run";
  whole.hidden = finished;
  report.hidden = !finished;
}

function redraw(): void {
  frame ||= requestAnimationFrame(() => {
    const store = paused ?? live;
    frame = 0;
    drawControls(store.status);
    main.hidden = !store.status;
    if (!store.status)
      return;
    drawHosts(store.status);
    const view = makeView(store, store.status);
    panels.forEach((panel) => panel.draw(view));
  });
}

// A page that is alone in a frame needs no menu.
document.body.classList.toggle("alone", window.top !== window && page() !== pages[0]);
document.body.append(
  make("header", make("b.brand", "gpuwhy"), subject,
    make(".controls", state, hosts, whole, pause, themeButton(redraw))),
  menu, banner, main);
report.href = withToken("Report");
hosts.onchange = () => go(page(), { host: hosts.value });
window.onpopstate = open;
open();
void feed.run();
