// The light and dark themes, and their colours for drawing on a canvas.
import type { Address } from "./address";
import { button } from "./dom";

const palette = [
  "#1f82c0", "#e0640d", "#0ba67c", "#cc79a7", "#e0a010", "#56b4e9", "#8465d1", "#a06a3a",
  "#d43d51", "#84b32e", "#1fb5b5", "#f08fb5", "#5f72e8", "#a89c58", "#b044b8", "#7c8b99"];

export const MOST_LINES = palette.length;

export function nthColour(index: number): string {
  return palette[index % palette.length] ?? "";
}

export function themed(name: "ink" | "faint" | "grid" | "card" | "error"): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function blend(stops: number[][], share: number): string {
  const place = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const [from = [], to = from] = stops.slice(Math.floor(place));
  return `rgb(${from.map((part, i) => Math.round(part + ((to[i] ?? 0) - part) * (place % 1)))})`;
}

/** From an idle GPU's amber to a busy one's green. */
export function loadColour(share: number): string {
  return blend([[222, 120, 40], [224, 176, 30], [120, 176, 60], [20, 156, 110]], share);
}

const lightHeat = [[251, 238, 184], [163, 214, 160], [63, 166, 181], [38, 96, 164], [22, 30, 92]];
const darkHeat = [[44, 42, 84], [52, 84, 140], [36, 144, 150], [96, 196, 110], [244, 230, 80]];

export function heatColour(share: number): string {
  return blend(document.documentElement.dataset.theme === "dark" ? darkHeat : lightHeat, share);
}

/** Follows the system until the button is pressed. Call `draw` whenever the address changes. */
export function themeButton(address: Address): { element: HTMLElement; draw(): void } {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const element =
    button("", () => address.set({ theme: root.dataset.theme === "dark" ? "light" : "dark" }));

  function draw(): void {
    const asked = address.get("theme") || new URLSearchParams(location.search).get("theme");
    const dark = asked ? asked === "dark" : system.matches;
    root.dataset.theme = dark ? "dark" : "light";
    element.textContent = dark ? "Light" : "Dark";
  }
  draw();
  system.onchange = () => address.onChange();
  return { element, draw };
}
