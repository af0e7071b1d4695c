// The report's sortable tables, and its matrix of who sent what to whom.
import { type Child, button, card, fill, make, meter, table } from "./dom";
import { heatColour } from "./theme";
import { type Value, bytes, celsius, duration, joules, percent, watts } from "./units";

type Row = [string, ...Value[]];

export interface Table {
  title: string;
  /** As "Name,Total:ns". */
  headings: string;
  rows: Row[];
  left_out: number;
}

export interface Matrix {
  /** Row by row, from the sender. */
  bytes: number[];
  ranks_per_cell: number;
}

const FIRST_ROWS = 12;

const formats: Record<string, (value: number) => Child> = {
  "%": percent.format, B: bytes.format, W: watts.format, C: celsius.format, J: joules,
  n: (count) => count.toLocaleString("en"),
  ns: (time) => duration(time / 1e9),
  share: (share) => make("span.share", `${share.toFixed(1)}%`, meter(share / 100, "var(--accent)")),
};

function compare(a: Row[number] | undefined, b: Row[number] | undefined): number {
  return typeof a === "string" ? a.localeCompare(String(b), "en", { numeric: true })
    : Number(b ?? -1e300) - (a ?? -1e300);
}

/** A click on a name calls `find`. */
export function sortable(source: Table, find?: (name: string) => void): HTMLElement {
  const columns = source.headings.split(",")
    .map((heading, index) => ({ index, title: heading.split(":")[0], unit: heading.split(":")[1] }))
    .filter(({ index }) => source.rows.some((row) => row[index] != null && row[index] !== ""));
  const body = make(".sortable");
  let [by, reversed, all] = [-1, false, false];

  function cell(value: Row[number] | undefined, unit = ""): Child {
    if (typeof value !== "string")
      return value == null ? "–" : formats[unit]?.(value);
    const name = make(find ? "span.name.finds" : "span.name", value);
    name.title = value;
    name.onclick = () => find?.(value);
    return name;
  }

  function draw(): void {
    const sorted = by < 0 ? source.rows
      : [...source.rows].sort((a, b) => compare(a[by], b[by]) * (reversed ? -1 : 1));
    const shown = all ? sorted : sorted.slice(0, FIRST_ROWS);
    const arrow = (index: number) => (index !== by ? "" : reversed === (by > 0) ? " ▴" : " ▾");

    fill(body, [
      table(columns.map(({ index, title, unit }) => `${unit ? ">" : ""}${title}${arrow(index)}`),
        shown.map((row) => columns.map(({ index, unit }) => cell(row[index], unit)))),
      shown.length < sorted.length && button(`Show all ${sorted.length}`, () => {
        all = true;
        draw();
      }),
      all && source.left_out > 0 && make("p.faint", `--json lists ${source.left_out} more.`)]);
    body.querySelectorAll("th").forEach((heading, i) => (heading.onclick = () => {
      reversed = by === columns[i]?.index && !reversed;
      by = columns[i]?.index ?? -1;
      draw();
    }));
  }
  draw();
  return card(source.title, body);
}

export function matrixCard({ bytes: cells, ranks_per_cell: each }: Matrix): HTMLElement {
  const size = Math.sqrt(cells.length);
  const most = cells.reduce((a, b) => Math.max(a, b), 1);
  const ranks = (at: number) => (each > 1 ? `${at * each}–${(at + 1) * each - 1}` : `${at}`);
  const said = make("p.faint",
    `Senders go down and receivers across. At most ${bytes.format(most)}.`);
  const grid = make(".matrix", ...cells.map((sent, at) => {
    const cell = make("i");
    cell.title = `${ranks(Math.floor(at / size))} → ${ranks(at % size)}: ${bytes.format(sent)}`;
    cell.style.background = sent ? heatColour(0.15 + 0.85 * sent / most) : "var(--page)";
    cell.onpointerenter = () => (said.textContent = `Rank ${cell.title}`);
    return cell;
  }));
  grid.style.gridTemplateColumns = `repeat(${size}, 1fr)`;
  grid.style.maxWidth = `${Math.min(48 * size, 512)}px`;
  grid.style.gap = size > 32 ? "0" : "1px";
  return card("Bytes sent from rank to rank", grid, said);
}
