// Tables that sort by any column.
import type { Address } from "./address";
import { type Child, button, fill, make, meter, table } from "./dom";
import { distinguish } from "./names";
import { type Value, formats } from "./units";

/** A pair is a figure in words, and the number by which it sorts. */
export type Cell = string | Value | [string, Value];

interface Column {
  /** In --json, if it is there. */
  key?: string;
  heading: string;
  /** "name", "text", or a key of `formats`. src/report/data_table.c lists the units. */
  unit: string;
  signed: boolean;
}

export interface Table {
  key?: string;
  title: string;
  subtitle?: string;
  columns: Column[];
  rows: Cell[][];
  /** Whether each row's name is that of some events on the timeline. */
  names_events: boolean;
  /** How many more rows there are than the page was given. */
  left_out: number;
}

const FIRST_ROWS = 12;
const SURELY_FITS = 24;

function sortKey(cell: Cell | undefined): string | Value {
  return Array.isArray(cell) ? cell[1] : cell ?? null;
}

/** Text sorts upwards and numbers downwards. */
function compare(a: string | number, b: string | number): number {
  return typeof a === "number" && typeof b === "number" ? b - a
    : String(a).localeCompare(String(b), "en", { numeric: true });
}

/** Unknown values come last in either direction. */
function sorted(rows: Cell[][], by: number, direction: number): Cell[][] {
  return [...rows].sort((x, y) => {
    const [a, b] = [sortKey(x[by]), sortKey(y[by])];
    return a == null || b == null ? Number(a == null) - Number(b == null)
      : direction * compare(a, b);
  });
}

function figure(value: number, { unit, signed }: Column): Child {
  const text = `${signed && value > 0 ? "+" : ""}${formats[unit]?.(value)}`;
  return unit === "share" ? make("span.share", text, meter(value / 100, "var(--accent)")) : text;
}

function nameCell(name: string, label: string, find?: (name: string) => void): HTMLElement {
  const text = find ? button(label, () => find(name), "name.link") : make("span.name", label);
  const more = button("⋯", () => {
    const whole = text.classList.toggle("whole");
    text.textContent = whole ? name : label;
    more.ariaExpanded = `${whole}`;
  }, "link.more");

  text.title = name;
  more.title = more.ariaLabel = "Show the whole name";
  return make(".named", text, name.length > SURELY_FITS && more);
}

/** The order is kept in `address`, under `id`. A click on an event's name calls `find`. */
export function sortable(source: Table, id: string, address: Address,
  find?: (name: string) => void): { element: HTMLElement; draw(): void } {
  const body = make(".sortable");
  const label = distinguish(source.rows.map(([name]) => String(name)));
  let all = false;
  let drawn: string | undefined;

  function cell(value: Cell | undefined, column: Column): Child {
    const shown = Array.isArray(value) ? value[0] : value;
    if (column.unit in formats)
      return typeof shown === "number" ? figure(shown, column) : shown ?? "–";
    const text = String(shown ?? "");
    return column.unit === "name"
      ? nameCell(text, label(text), source.names_events ? find : undefined) : text;
  }

  /** The setting is the column's number from 1, negative for the reverse order. */
  function heading({ heading: text, unit }: Column, index: number, order: number): HTMLElement {
    const numeric = unit in formats;
    const arrow = Math.abs(order) !== index + 1 ? "" : order < 0 === numeric ? " ▴" : " ▾";
    return button(text + arrow, () => {
      address.set({ [id]: `${order === index + 1 ? -order : index + 1}` });
      draw();
      body.querySelectorAll<HTMLElement>("th button")[index]?.focus();
    }, numeric ? "link.number" : "link");
  }

  function showAll(): void {
    [all, drawn] = [true, undefined];
    draw();
    body.querySelector<HTMLElement>(`tr:nth-child(${FIRST_ROWS + 1}) button`)?.focus();
  }

  function draw(): void {
    if (drawn === address.get(id))
      return;
    const order = Number((drawn = address.get(id)));
    const rows = order ? sorted(source.rows, Math.abs(order) - 1, Math.sign(order)) : source.rows;
    const shown = all ? rows : rows.slice(0, FIRST_ROWS);

    fill(body, [
      table(source.columns.map((column, index) => heading(column, index, order)),
        shown.map((row) => source.columns.map((column, index) => cell(row[index], column)))),
      shown.length < rows.length && button(`Show all ${rows.length}`, showAll),
      all && source.left_out > 0 && make("p.faint", `--json lists ${source.left_out} more.`)]);
  }
  draw();
  return {
    element: make("section.card", make(".titles", make("h2", source.title),
      source.subtitle && make("span.faint", source.subtitle)), body),
    draw,
  };
}
