// The flame graph, with its root at the top. Its weight is GPU time, the idleness that a path
// caused, or CPU time.
import type { Changes } from "../common/address";
import { button, fill, make, onKeys } from "../common/dom";
import { type Frame, frameLabel, frameName, framePlace, hash } from "../common/names";
import { duration } from "../common/units";
import type { PackedFlameGraph } from "./data";
import type { Page, Section } from "./section";

interface Node extends Frame {
  index: number;
  times: number[];
  parent?: Node;
  children: Node[];
}

interface Bar {
  node: Node;
  row: number;
  left: number;
  width: number;
  /** How many frames above it, each as wide, have no bar. */
  skipped: number;
  element: HTMLElement;
}

const WEIGHTS = [
  ["gpu", "GPU time", "the GPU work that each launched"],
  ["idle", "Idleness caused", "how long GPUs stood idle while the host was in each"],
  ["cpu", "CPU time", "by stack samples, over all threads"]] as const;

export type Weight = typeof WEIGHTS[number][0];

const FIELDS = 7;
const ROW_HEIGHT = 19;
const LABEL_MAX = 300;
const THINNEST = 0.002;
const LEGIBLE = 0.01;
/** A frame with this much of its caller's time only passes the call on. */
const PASSES_ON = 0.99;

function unpack({ totals, nodes, texts }: PackedFlameGraph): Node[] {
  const all: Node[] = [{ index: 0, function: "all", times: totals, children: [] }];
  const path = [...all];

  for (let at = 0; at < nodes.length; at += FIELDS) {
    const [depth = 0, name = 0, file = 0, line, ...times] = nodes.slice(at, at + FIELDS);
    const node = { index: all.length, function: texts[name], file: texts[file], line, times,
      parent: path[depth], children: [] };
    node.parent?.children.push(node);
    all.push((path[depth + 1] = node));
  }
  return all;
}

/** A name is a function's, or one line's. */
export function isNamed(frame: Frame, name: string): boolean {
  return frame.function === name || frameName(frame) === name;
}

/** The changes that show a place's frames, if it has any of this weight. */
export function framesOf(graph: PackedFlameGraph, place: Frame,
  flame: Weight): Changes | undefined {
  const weight = WEIGHTS.findIndex(([each]) => each === flame);
  const time = (node: Node) => node.times[weight] ?? 0;
  const name = frameName(place);
  const [widest] = unpack(graph).filter((node) => time(node) > 0 && isNamed(node, name))
    .sort((a, b) => time(b) - time(a));
  const isThin = widest && time(widest) < LEGIBLE * (graph.totals[weight] ?? 0);

  return widest && { flame, frame: isThin ? `${widest.index}` : "", find: "", name };
}

/** Code is warm, and ranges, operators, calls and kernels are cool. */
function colourOf({ function: name = "", file }: Node): string {
  const vary = hash(file || name);
  return name.startsWith("(") || name === "all" ? "hsl(215 12% 74%)"
    : `hsl(${file ? 14 + vary % 34 : 190 + vary % 40} ${file ? 80 : 55}% ${68 + vary % 9}%)`;
}

export class FlameGraph implements Section {
  element: HTMLElement;
  private nodes: Node[];
  private graph = make(".flames");
  private scroller = make(".flame-scroller", this.graph);
  private caption = make("p.caption.whole");
  private meaning = make("span.faint");
  private buttons = new Map<number, HTMLElement>();
  private reset = button("Zoom out", () => this.zoom(this.nodes[0]));
  private weight = 0;
  private bars: Bar[] = [];
  private chosen?: Bar;
  private drawn = "";

  static of(page: Page): FlameGraph | undefined {
    return page.report.flame_graph.nodes.length > 0 ? new FlameGraph(page) : undefined;
  }

  private constructor(private page: Page) {
    this.nodes = unpack(page.report.flame_graph);
    WEIGHTS.forEach(([flame, title], weight) => page.report.flame_graph.totals[weight] &&
      this.buttons.set(weight, button(title, () => page.address.set({ flame, frame: "" }))));
    this.element = make("section.card", make("h2", "Flame graph"),
      make(".controls", ...this.buttons.values(), this.reset, this.meaning), this.scroller,
      this.caption);
    this.caption.ariaLive = "polite";
    onKeys(this.scroller, "The flame graph. The arrow keys choose a frame, and Enter zooms.", {
      ArrowLeft: () => this.move(-1), ArrowRight: () => this.move(1),
      ArrowUp: () => this.climb(-1), ArrowDown: () => this.climb(1),
      Enter: () => this.zoom(this.chosen?.node), Escape: () => this.zoom(this.nodes[0]),
    });
  }

  draw(): void {
    const { address } = this.page;
    const settings = ["flame", "frame", "find", "name"].map((name) => address.get(name));
    if (this.drawn === JSON.stringify(settings))
      return;

    const asked = WEIGHTS.findIndex(([name]) => name === address.get("flame"));
    const focus = this.nodes[Number(address.get("frame"))] ?? this.nodes[0] as Node;
    this.drawn = JSON.stringify(settings);
    this.weight = this.buttons.has(asked) ? asked : this.usualWeight();
    this.buttons.forEach((each, weight) => (each.ariaPressed = `${weight === this.weight}`));
    this.meaning.textContent = WEIGHTS[this.weight]?.[2] ?? "";
    this.reset.hidden = !focus.parent;
    this.bars = [];
    if (focus.parent)
      this.addBar(focus.parent, 0, 0, 1, 0).element.classList.add("caller");
    this.addBars(focus, focus.parent ? 1 : 0, 0, 1);
    this.graph.style.height =
      `${(Math.max(...this.bars.map(({ row }) => row)) + 1) * ROW_HEIGHT}px`;
    fill(this.graph, this.bars.map(({ element }) => element));
    const found = this.bars.filter(({ node }) => this.matches(node));
    this.choose(found.sort((a, b) => b.width - a.width)[0]);
  }

  /** Idleness, if that is most of the time. */
  private usualWeight(): number {
    const [gpu = 0, idle = 0] = this.page.report.flame_graph.totals;
    return idle > gpu ? 1 : gpu > 0 ? 0 : 2;
  }

  private time(node: Node): number {
    return node.times[this.weight] ?? 0;
  }

  private matches(node: Node): boolean {
    const [text, name] = ["find", "name"].map((setting) => this.page.address.get(setting));
    return name ? isNamed(node, name)
      : Boolean(text) && frameLabel(node).toLowerCase().includes(text?.toLowerCase() ?? "");
  }

  private addBar(node: Node, row: number, left: number, width: number, skipped: number): Bar {
    const element = make(this.matches(node) ? ".flame.found" : ".flame",
      skipped > 0 && make("i", `${skipped} more › `),
      frameLabel(node).replace(/^void /, "").slice(0, LABEL_MAX));
    const bar = { node, row, left, width, skipped, element };

    element.style.cssText = `top:${row * ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;` +
      `--colour:${colourOf(node)}`;
    // Not on entering: a page that scrolls here under a still pointer must keep what it came for.
    element.onpointermove = () => bar !== this.chosen && this.choose(bar, false);
    element.onclick = () => this.zoom(node);
    this.bars.push(bar);
    return bar;
  }

  /** A long chain of frames that only pass the call on keeps its first and its last two. */
  private addBars(first: Node, row: number, left: number, width: number): void {
    const chain = [first];
    for (let heir; (heir = chain.at(-1)?.children.find((child) =>
      this.time(child) >= PASSES_ON * this.time(first)));)
      chain.push(heir);
    const keepsAll = chain.length <= 5 || `${first.index}` === this.page.address.get("frame");
    const shown = chain.filter((node, i) =>
      keepsAll || i === 0 || i >= chain.length - 2 || this.matches(node));
    const scale = width / (this.time(first) || 1);

    shown.forEach((node, i) => this.addBar(node, row + i, left, scale * this.time(node) || width,
      i && chain.indexOf(node) - chain.indexOf(shown[i - 1] as Node) - 1));
    const callees = [...chain.at(-1)?.children ?? []].sort((a, b) => this.time(b) - this.time(a));
    for (const child of callees) {
      if (scale * this.time(child) >= THINNEST)
        this.addBars(child, row + shown.length, left, scale * this.time(child));
      left += scale * this.time(child);
    }
  }

  private zoom(node?: Node): void {
    if (node)
      this.page.address.set({ frame: node.parent ? `${node.index}` : "" });
  }

  private choose(bar?: Bar, scrolls = true): void {
    const total = this.time(this.nodes[0] as Node);
    const time = bar ? this.time(bar.node) : total;

    this.chosen?.element.classList.remove("chosen");
    (this.chosen = bar)?.element.classList.add("chosen");
    fill(this.caption, bar
      ? [make("b", `${duration(time / 1e9)}, ${(100 * time / total).toFixed(1)}%: `),
        bar.node.function, " ", make("span.faint", framePlace(bar.node)),
        this.matches(bar.node) && this.describeMatches()]
      : [make("span.faint", `${duration(time / 1e9)} in all. Click a frame to zoom to it.`)]);
    if (bar && scrolls)
      this.scroller.scrollTop = bar.row * ROW_HEIGHT - this.scroller.clientHeight / 2;
  }

  /** A line that is reached by several paths has a frame in each. */
  private describeMatches(): string {
    const outermost = (node: Node): Node[] => (this.time(node) === 0 ? []
      : this.matches(node) ? [node] : node.children.flatMap(outermost));
    const found = outermost(this.nodes[0] as Node);
    const time = found.reduce((sum, node) => sum + this.time(node), 0);

    return found.length > 1
      ? `. With their callees, the ${found.length} frames found have ${duration(time / 1e9)}.` : "";
  }

  private move(direction: number): void {
    const row = this.bars.filter((bar) => bar.row === (this.chosen?.row ?? 0));
    this.choose(row[this.chosen ? row.indexOf(this.chosen) + direction : 0] ?? this.chosen);
  }

  private climb(direction: number): void {
    const { chosen } = this;
    this.choose(!chosen ? this.bars[0] : this.bars.find(({ row, left, width }) =>
      row === chosen.row + direction && left <= chosen.left && chosen.left < left + width - 1e-9) ??
      chosen);
  }
}
