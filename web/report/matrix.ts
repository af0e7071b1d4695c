// The matrix of who sent what to whom.
import { card, make, onKeys } from "../common/dom";
import { heatColour } from "../common/theme";
import { bytes } from "../common/units";
import type { Matrix } from "./data";
import type { Section } from "./section";

/** Up to so many ranks, the cells have their figures in them. */
const FIGURES_MAX = 8;
const LABELS_MAX = 16;

export function matrix({ bytes: sent, ranks_per_cell: each }: Matrix): Section | undefined {
  const size = Math.sqrt(sent.length);
  if (size === 0)
    return undefined;

  const most = sent.reduce((a, b) => Math.max(a, b), 1);
  const every = 2 ** Math.max(Math.ceil(Math.log2(size / LABELS_MAX)), 0);
  const ranks = (at: number) => (each > 1 ? `${at * each}–${(at + 1) * each - 1}` : `${at}`);
  const labels = (spec: string) => make(spec, ...Array.from({ length: size },
    (_, at) => make("span", at % every === 0 && `${at * each}`)));
  const [caption, ramp] = [make("span"), make("i.ramp")];
  const cells = sent.map((count, at) => {
    const cell = make("i", size <= FIGURES_MAX && count > 0 && bytes.format(count));
    cell.title = `${ranks(Math.floor(at / size))} → ${ranks(at % size)}: ${bytes.format(count)}`;
    cell.onpointermove = () => choose(at);
    return cell;
  });
  const grid = make(".matrix", ...cells);
  const frame = make(".matrix-frame", make("span.faint.to", "To rank"), labels(".across"),
    make("span.faint.from", "From rank"), labels(".down"), grid);
  let [chosen, theme] = [-1, ""];

  function choose(at: number): void {
    cells[chosen]?.classList.remove("chosen");
    chosen = cells[at] ? at : Math.max(chosen, 0);
    cells[chosen]?.classList.add("chosen");
    caption.textContent = `Rank ${cells[chosen]?.title}`;
  }

  frame.style.setProperty("--size", `${size}`);
  frame.style.maxWidth = `${Math.min(72 * size, 640) + 60}px`;
  grid.style.gap = size > 32 ? "0" : "1px";
  caption.ariaLive = "polite";
  onKeys(grid, "Bytes sent from rank to rank. The arrow keys read its cells.", {
    ArrowLeft: () => choose(chosen - 1), ArrowRight: () => choose(chosen + 1),
    ArrowUp: () => choose(chosen - size), ArrowDown: () => choose(chosen < 0 ? 0 : chosen + size),
  });
  return {
    element: card("Bytes sent from rank to rank", frame,
      make(".legend", make("span", "0", ramp, bytes.format(most)), caption)),
    draw() {
      if (theme === document.documentElement.dataset.theme)
        return;
      theme = document.documentElement.dataset.theme ?? "";
      const shade = (part: number) => heatColour(0.15 + 0.85 * part);
      ramp.style.background = `linear-gradient(90deg, ${[0, 0.25, 0.5, 0.75, 1].map(shade)})`;
      cells.forEach((cell, at) => {
        const part = (sent[at] ?? 0) / most;
        cell.style.background = part ? shade(part) : "var(--page)";
        cell.style.color = part > 0.5 === (theme === "dark") ? "#10151b" : "#fff";
      });
    },
  };
}
