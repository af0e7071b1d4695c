// The live page: its menu and controls, and the redrawing of its panels.
import { Address, type Changes, spanText, withToken } from "../common/address";
import { button, fill, keepingFocus, make, update } from "../common/dom";
import { progressBox } from "../common/progress";
import { type Status, Store } from "../common/store";
import { listenForMoves } from "../common/surface";
import { themeButton } from "../common/theme";
import { timeOfDay } from "../common/units";
import { type LiveView, type Panel, type Span, styleDevices, within } from "../common/view";
import { Feed } from "./feed";
import { type Page, pages } from "./pages";

const SHORTEST_SPAN_S = 30;

const address = new Address("search");
const live = new Store();
const feed = new Feed(live, redraw);
/** The data as of the `paused` setting, once there is any for this page. */
let paused: Store | null = null;
/** The status as of the pause, unless that came from a link or a reload. */
let pausedStatus: Status | undefined;
let panels: Panel[] = [];
let view: LiveView | undefined;
let [opened, pausedAt, frame] = ["", "", 0];

const subject = make("span.subject");
const state = make("span.state");
const banner = make("p.banner");
const menu = make("nav");
const notices = make(".stack.notices");
const main = make("main");
const report = make("a", "Report and timeline") as HTMLAnchorElement;
const hosts = make("select") as HTMLSelectElement;
const theme = themeButton(address);
const pause = button("Pause", () =>
  address.set({ paused: address.get("t") || pausedAt ? "" : latestTime(), t: "" }));
const whole = button("Whole run", () => address.set({ whole: address.get("whole") ? "" : "1" }));

function latestTime(): string {
  return `${live.times().at(-1) ?? ""}`;
}

function page(): Page {
  return pages.find(({ route }) => route === location.pathname.split("/").pop()) ?? pages[0];
}

/** A page that is alone in a frame needs no menu, unless a menu led to it. */
function isAlone(): boolean {
  return window.top !== window && page() !== pages[0] && !address.get("menu");
}

function menuEntry(to: Page): HTMLElement {
  const link = make(to === page() ? "a.current" : "a", to.title) as HTMLAnchorElement;
  const changes: Changes = window.top === window ? {} : { menu: "1" };

  link.href = `./${to.route}?${address.with(changes)}`;
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey)
      return;
    event.preventDefault();
    address.set(changes, `./${to.route}`);
    menu.querySelector<HTMLElement>(".current")?.focus();
  };
  return link;
}

function open(): void {
  panels = page().panels();
  const latest = new Set(panels.flatMap((panel) => panel.latest ?? []));
  const cores = latest.delete("cores");
  // What was latest at a pause is history by the time that another page asks for it.
  const history = [...panels.flatMap((panel) => panel.history ?? []), ...(pausedAt ? latest : [])];

  fill(main, panels.map((panel) => panel.element));
  feed.subscribe({
    cores: cores ? "1" : "",
    latest: [...latest].join(),
    history: history.join(),
    host: address.get("host"),
    whole: address.get("whole"),
  });
}

function follow(): void {
  const wanted = JSON.stringify([page().route, address.get("host"), address.get("whole")]);
  const asked = Number.isFinite(Number(address.get("paused"))) ? address.get("paused") : "";
  const movesPause = pausedAt !== asked;

  pausedAt = asked;
  if (movesPause)
    pausedStatus = pausedAt === latestTime() ? live.status : undefined;
  if (wanted !== opened || (movesPause && pausedAt && pausedAt !== latestTime())) {
    [opened, paused] = [wanted, null];
    open();
  } else if (movesPause) {
    paused = pausedAt ? live.copy() : null;
  }
  document.body.classList.toggle("alone", isAlone());
  fill(menu, [...pages.map(menuEntry), report]);
  report.href = withToken("Report", address.get("theme") ? { theme: address.get("theme") } : {});
  theme.draw();
  redraw();
}

function makeView(store: Store, status: Status): LiveView {
  const times = store.times();
  const [first = 0, last = first] = [times[0], times.at(-1)];
  const finished = status.state === "finished";
  const all: Span = [Math.min(first, last - (finished ? store.step : SHORTEST_SPAN_S)), last];
  const [zoomed, host] = [address.span("t"), address.get("host")];
  const fit = (span: Span) => within(span, all, store.step);
  return {
    store,
    status,
    host,
    times,
    finished,
    origin: finished || !status.dated ? first : undefined,
    gpus: styleDevices(status.gpus, host, "GPU "),
    hosts: styleDevices(status.hosts, host, ""),
    span: zoomed ? fit(zoomed) : all,
    isZoomed: zoomed != null,
    isPaused: pausedAt !== "",
    zoom(span) {
      if (span || zoomed)
        address.set({ paused: span && !finished ? pausedAt || latestTime() : "",
          t: spanText(span && fit(span)) });
    },
    chooseHost: (name) => address.set({ host: name }),
  };
}

function hostNames(status: Status): string[] {
  return [...new Set([...status.gpus, ...status.hosts].map(({ host }) => host))].filter(Boolean);
}

function drawHosts(status: Status): void {
  const names = [...new Set(["", ...hostNames(status), address.get("host")])];
  if (names.join() !== [...hosts.options].map(({ value }) => value).join())
    fill(hosts, names.map((name) => new Option(name || "All hosts", name)));
  hosts.value = address.get("host");
  hosts.hidden = names.length <= 2 && !address.get("host");
}

function drawControls(status?: Status): void {
  const finished = status?.state === "finished";
  const word = feed.state === "refused" ? "stale" : feed.state !== "live" ? feed.state
    : status?.state === "reading" ? "loading" : finished ? "finished" : pausedAt ? "paused"
      : "live";

  document.body.dataset.state = word;
  state.textContent =
    word === "paused" && status?.dated ? `paused at ${timeOfDay(Number(pausedAt))}` : word;
  banner.hidden = word !== "stale";
  banner.textContent = feed.state === "refused"
    ? "The server has a new token. Open the URL that it printed."
    : "The server is not answering, so these figures are old. Reconnecting.";
  subject.textContent = status?.subject ?? "";
  document.title = `${page().title} · ${status?.subject ?? "gpuwhy"}`;
  pause.textContent = address.get("t") ? "Reset zoom" : pausedAt ? "Resume" : "Pause";
  pause.hidden = finished && !pausedAt && !address.get("t");
  whole.textContent = address.get("whole") ? "Recent" : "Whole run";
  whole.hidden = finished;
  report.hidden = !finished;
}

function pauseNotice(isForgotten: boolean): HTMLElement | false {
  if (isForgotten)
    return make("p.alert.warning", "The moment of the pause is no longer among these readings. ",
      !address.get("whole") &&
        button("Look in the whole run", () => address.set({ whole: "1" })));
  return paused != null && !pausedStatus && make("p.note",
    "The readings are those of the pause. The verdict, the findings and the processes are later.");
}

/** These are of the present even while the page is paused. Returns whether there is more to
 * show. */
function drawNotices(status: Status, verdict?: string): boolean {
  const host = address.get("host");
  const names = hostNames(status);
  const isAbsent = host !== "" && names.length > 0 && !names.includes(host);
  const isForgotten = paused?.times().length === 0;

  update(notices, [
    ...status.alerts.filter(({ text }) => text !== verdict)
      .map(({ tone, text }) => make(`p.alert.${tone}`, text)),
    progressBox(status),
    pauseNotice(isForgotten),
    isAbsent && make("p.alert.warning", `This job has no host called ${host}. `,
      button("Show all hosts", () => address.set({ host: "" })))]);
  return !isAbsent && !isForgotten &&
    (status.state !== "reading" || status.gpus.length + status.hosts.length > 0);
}

function draw(): void {
  frame = 0;
  if (pausedAt && !paused && feed.continues) {
    paused = live.until(Number(pausedAt));
    paused.status = pausedStatus ?? live.status;
  }
  const store = paused ?? live;
  drawControls(live.status);
  main.hidden = !live.status || !store.status ||
    !drawNotices(live.status, page() === pages[0] ? store.status.verdict : undefined);
  if (!store.status)
    return;
  drawHosts(store.status);
  if (main.hidden || (feed.state === "loading" && !feed.continues))
    return;
  const now = (view = makeView(store, store.status));
  panels.forEach((panel) => panel.draw(now));
}

function redraw(): void {
  frame ||= requestAnimationFrame(draw);
}

main.tabIndex = -1;
notices.role = "status";
banner.role = "alert";
hosts.ariaLabel = "Host";
document.body.append(
  make("header", make("b.brand", "gpuwhy"), subject,
    make(".controls", state, hosts, whole, pause, theme.element)),
  menu, banner, notices, main);
hosts.onchange = () => address.set({ host: hosts.value });
address.onChange = () => keepingFocus(follow);
listenForMoves(() => view);
follow();
void feed.run();
