// Operators against the card's roofline: FLOP/s over FLOPs for each byte, both on log scales.
import { fill, make, onKeys, onWidth, svg, swatch } from "../common/dom";
import { nthColour } from "../common/theme";
import { digits, duration, flops, share } from "../common/units";
import type { Roofline, RooflinePoint } from "./data";
import { showName } from "./moments";
import type { Page, Section } from "./section";

const [HEIGHT, LEFT, RIGHT, TOP, FOOT] = [330, 92, 14, 14, 38];
const [RADIUS_LEAST, RADIUS_MAX] = [3, 18];

/** The powers of ten that take in these values. */
function decades(values: number[]): number[] {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values) / 1.3)),
    Math.ceil(Math.log10(Math.max(...values) * 1.3))];
  return Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
}

function logScale(ticks: number[], from: number, to: number): (value: number) => number {
  const [first = 1, last = 10] = [ticks[0], ticks.at(-1)];
  return (value) => from + (to - from) * Math.log(value / first) / Math.log(last / first);
}

/** The peaks that some point ran under or, if none is known to, all of them. */
function roofsOf({ peaks, points }: Roofline): [number, string][] {
  const all = [...new Set(Object.values(peaks))].map((peak): [number, string] =>
    [peak, Object.keys(peaks).filter((format) => peaks[format] === peak).join(", ")]);
  const used = all.filter(([peak]) =>
    points.some((it) => Math.abs((it.peak ?? 0) / peak - 1) < 0.01));
  return used.length > 0 ? used : all;
}

function describeCard({ card = "these GPUs", peaks, bytes_per_s: bandwidth }: Roofline): string {
  if (Object.keys(peaks).length === 0)
    return `The peaks of ${card} are not known, so there is no roof.`;
  return bandwidth ? `${card}, ${digits(bandwidth / 1e12)} TB/s`
    : `${card}, whose bandwidth is not known`;
}

function describe(point: RooflinePoint, bandwidth?: number): string {
  const byMemory = (bandwidth ?? NaN) * point.flops_per_byte;
  const roof = Math.min(point.peak ?? NaN, byMemory);

  return ` ${point.shape}: ${duration(point.ns / 1e9)} in ${point.calls} calls, at ${
    flops(point.flops_per_s)} and ${digits(point.flops_per_byte)} FLOP/byte.` + (roof > 0
    ? ` That is ${share(100 * point.flops_per_s / roof)} of its roof, which ${
      roof === byMemory ? "memory" : "arithmetic"} sets.` : "");
}

export function roofline(page: Page): Section | undefined {
  const data = page.report.roofline;
  const points = [...data.points].sort((a, b) => b.ns - a.ns);
  if (points.length === 0)
    return undefined;

  const { bytes_per_s: bandwidth } = data;
  const roofs = roofsOf(data);
  const names = [...new Set(points.map(({ name }) => name))];
  const xs = decades([...points.map((point) => point.flops_per_byte),
    ...(bandwidth ? roofs.flatMap(([peak]) => [peak / bandwidth / 2, 2 * peak / bandwidth]) : [])]);
  const ys = decades([...points.map((point) => point.flops_per_s), ...roofs.map(([peak]) => peak)]);
  const [frame, caption] = [make(".roofline"), make("p.caption")];
  let circles: SVGElement[] = [];
  let chosen = -1;

  function choose(index: number): void {
    const point = points[(chosen = index)];
    circles.forEach((circle, i) => circle.classList.toggle("chosen", i === index));
    fill(caption, point ? [make("b", point.name), describe(point, bandwidth)] : [make("span.faint",
      "A circle is one shape of an operator, with its GPU time as its area. Bytes are the least " +
      "that its tensors need.")]);
  }

  function show(): void {
    if (points[chosen])
      showName(page, points[chosen]?.name ?? "");
  }

  function plot(width: number): SVGElement {
    const [xOf, yOf] = [logScale(xs, LEFT, width - RIGHT), logScale(ys, HEIGHT - FOOT, TOP)];
    const least = Math.max(xs[0] ?? 1, (ys[0] ?? 1) / (bandwidth ?? Infinity));
    const grid = [
      ...xs.flatMap((x) => [svg("line", { x1: xOf(x), x2: xOf(x), y1: TOP, y2: HEIGHT - FOOT }),
        svg("text", { x: xOf(x), y: HEIGHT - FOOT + 14, class: x === xs.at(-1) ? "end" : "middle" },
          digits(x))]),
      ...ys.flatMap((y) => [svg("line", { x1: LEFT, x2: width - RIGHT, y1: yOf(y), y2: yOf(y) }),
        svg("text", { x: LEFT - 6, y: yOf(y) + 4, class: "end" }, flops(y))]),
      svg("text", { x: (LEFT + width) / 2, y: HEIGHT - 4, class: "middle" },
        "FLOPs for each byte")];
    const lines = roofs.map(([peak]) =>
      svg("polyline", { class: "roof", points: [
        ...(bandwidth ? [xOf(least), yOf(least * bandwidth), xOf(peak / bandwidth)] : [LEFT]),
        yOf(peak), width - RIGHT, yOf(peak)].join() }));
    const labels = roofs.map(([peak, formats]) =>
      svg("text", { x: width - RIGHT - 2, y: yOf(peak) - 4, class: "end ink" },
        `${formats} ${flops(peak)}`));

    circles = points.map((point, index) => {
      const circle = svg("circle", {
        cx: xOf(point.flops_per_byte), cy: yOf(point.flops_per_s),
        r: Math.max(RADIUS_MAX * Math.sqrt(point.ns / (points[0]?.ns ?? 1)), RADIUS_LEAST),
        fill: nthColour(names.indexOf(point.name)),
      });
      circle.onpointermove = () => choose(index);
      circle.onclick = (event) => (event.pointerType === "touch" ? choose(index) : show());
      return circle;
    });
    return svg("svg", { width, height: HEIGHT }, ...grid, ...lines, ...circles, ...labels);
  }

  frame.style.height = `${HEIGHT}px`;
  onWidth(frame, (width) => {
    frame.replaceChildren(plot(width));
    choose(chosen);
  });
  onKeys(frame, "The roofline. The arrow keys choose an operator, the longest first.", {
    ArrowLeft: () => choose(Math.max(chosen - 1, 0)),
    ArrowRight: () => choose(Math.min(chosen + 1, points.length - 1)),
    Enter: show,
  });
  caption.ariaLive = "polite";
  choose(-1);
  return {
    element: make("section.card",
      make(".titles", make("h2", "Roofline"), make("span.faint", describeCard(data))),
      make(".legend", ...names.map((name, i) => make("span", swatch(nthColour(i)), name))),
      frame, caption),
  };
}
