// A heat map over time: a row for each series, on a plot's axes.
import type uPlot from "uplot";
import { shortHosts } from "./names";
import type { Shape } from "./plot";
import type { Value } from "./units";

const LABEL_WIDTH = 10;
const LABEL_HEIGHT = 12;
const HEIGHT_MAX = 768;

export interface Row {
  title: string;
  /** The first row of each group is labelled. */
  group: string;
  history: Value[];
}

/** Gives [red, green, blue], or nothing for a cell that stays empty. */
export type Shade = (value: number) => number[] | undefined;

function paint(plot: uPlot, rows: Row[], shade: Shade): void {
  const times = plot.data[0];
  const [first = 0, second = first + 1] = times;
  if (times.length === 0 || rows.length === 0)
    return;

  const image = new ImageData(times.length, rows.length);
  rows.forEach((row, y) => row.history.forEach((value, x) => {
    const colour = value == null || x >= image.width ? undefined : shade(value);
    if (colour)
      image.data.set([...colour, 255], 4 * (y * image.width + x));
  }));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d")?.putImageData(image, 0, 0);

  const { ctx, bbox } = plot;
  const left = plot.valToPos(first, "x", true);
  const right = plot.valToPos(first + times.length * (second - first), "x", true);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.imageSmoothingEnabled = false;
  ctx.drawImage(canvas, left, bbox.top, right - left, bbox.height);
  ctx.restore();
}

/** `now` gives the rows and their shading as they are when the plot is painted. */
export function heatShape(now: () => { rows: Row[]; shade: Shade }): Shape {
  const { rows } = now();
  const groups = new Set(rows.map(({ group }) => group)).size;
  const height = Math.max(Math.min(16 * rows.length, 256),
    Math.min(Math.max(rows.length, LABEL_HEIGHT * groups), HEIGHT_MAX));
  const labelled: number[] = [];
  const short = shortHosts(rows.map(({ group }) => group), LABEL_WIDTH);

  rows.forEach((row, y) => {
    const room = (y - (labelled.at(-1) ?? -Infinity)) * height / rows.length;
    if (row.group !== rows[y - 1]?.group && room >= LABEL_HEIGHT - 0.01)
      labelled.push(y);
  });
  return {
    key: `heat ${rows.map((row) => row.title)}`,
    height: height + 36,
    rows: rows.length,
    series: [{ paths: () => null, points: { show: false } }],
    range: () => [0, rows.length],
    axis: {
      grid: { show: false },
      splits: () => labelled.map((y) => rows.length - y - 0.5),
      values: () => labelled.map((y) => short(rows[y]?.group ?? "")),
    },
    paint: (plot) => paint(plot, now().rows, now().shade),
  };
}
