// The page of `diff` or `jobs`. src/report/html/summary.h makes its data.
import { Address } from "../common/address";
import { barPart, causeColour } from "../common/causes";
import { type Paragraph, card, make, paragraphs, swatch } from "../common/dom";
import { type Table, sortable } from "../common/tables";
import { themeButton } from "../common/theme";
import { formats } from "../common/units";

interface Bar {
  label: string;
  parts: { words: string; colour: string; value: number }[];
}

interface Summary {
  subject: string;
  verdict: string;
  /** Whether a gate failed. */
  failed?: boolean;
  paragraphs: Paragraph[];
  chart_title: string;
  chart_unit: string;
  sorts_bars?: boolean;
  bars: Bar[];
  tables: Table[];
}

const BARS_MAX = 20;

const summary: Summary = JSON.parse(document.getElementById("data")?.textContent ?? "");
const total = ({ parts }: Bar) => parts.reduce((sum, { value }) => sum + value, 0);

function chart(): HTMLElement | false {
  const format = formats[summary.chart_unit] ?? String;
  const all = summary.bars.filter(total);
  const bars = (summary.sorts_bars ? all.sort((a, b) => total(b) - total(a)) : all)
    .slice(0, BARS_MAX);
  const longest = Math.max(...bars.map(total));
  const key = new Map(bars.flatMap(({ parts }) => parts.map((part) => [part.words, part.colour])));

  return bars.length > 0 && card(summary.chart_title,
    make(".chart", ...bars.flatMap((bar) => [
      make("span.label", bar.label),
      make(".stacked", ...bar.parts.map(({ words, colour, value }) =>
        barPart("div", colour, value / longest, `${words} ${format(value)}`))),
      make("b.number", format(total(bar)))])),
    make(".legend",
      ...[...key].map(([words, colour]) => make("span", swatch(causeColour(colour)), words)),
      all.length > bars.length && make("span.faint.when", `and ${all.length - bars.length} more`)));
}

const address = new Address("hash");
const theme = themeButton(address);
const tables = summary.tables.map((table, index) => sortable(table, `sort${index}`, address));

address.onChange = () => [theme, ...tables].forEach((part) => part.draw());
document.title = summary.subject;
document.body.append(
  make("header.ruled", make("b.brand", "gpuwhy"), make("span.subject", summary.subject),
    theme.element),
  make("main", make(summary.failed ? "h1.error" : "h1", summary.verdict), chart(),
    summary.paragraphs.length > 0 && make(".card", paragraphs(summary.paragraphs)),
    ...tables.map(({ element }) => element)));
