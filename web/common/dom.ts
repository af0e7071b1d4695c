// Building the page. Text only ever becomes a text node, so a user's names cannot become markup.

export type Child = Node | string | null | undefined | false;

/** `spec` is a tag and its classes: "div.card.wide". */
export function make(spec: string, ...children: Child[]): HTMLElement {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.className = classes.join(" ");
  return fill(element, children);
}

export function fill(element: HTMLElement, children: Child[]): HTMLElement {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

function morph(old: ChildNode, fresh: ChildNode): void {
  if (old.nodeName !== fresh.nodeName)
    return old.replaceWith(fresh);
  if (!(old instanceof HTMLElement && fresh instanceof HTMLElement)) {
    if (old.nodeValue !== fresh.nodeValue)
      old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of ["class", "style", "title"]) {
    if (old.getAttribute(name) !== fresh.getAttribute(name))
      old.setAttribute(name, fresh.getAttribute(name) ?? "");
  }
  old.onclick = fresh.onclick;
  update(old, [...fresh.childNodes]);
}

/** As fill(), but only what differs is touched, so selections, hovers and clicks survive it. */
export function update(element: HTMLElement, children: Child[]): void {
  const old = [...element.childNodes];
  const fresh = [...make("div", ...children).childNodes];

  fresh.forEach((child, i) => (old[i] ? morph(old[i], child) : element.append(child)));
  old.slice(fresh.length).forEach((child) => child.remove());
}

/** `classes` have dots between them. */
export function button(label: Child, action: () => void, classes = ""): HTMLElement {
  const element = make(`button.${classes}`, label);
  element.onclick = action;
  return element;
}

export function swatch(colour: string): HTMLElement {
  const element = make("i.swatch");
  element.style.background = colour;
  return element;
}

/** A bar that is `share` full, or hatched if that is unknown. */
export function meter(share: number | null, colour: string): HTMLElement {
  if (share == null)
    return make("span.meter.unknown");
  const level = make("i");
  level.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  level.style.background = colour;
  return make("span.meter", level);
}

export function card(title: string, ...children: Child[]): HTMLElement {
  return make("section.card", make("h2", title), ...children);
}

/** A heading that has the class "number" is over numbers. */
export function table(headings: Child[], rows: Child[][]): HTMLElement {
  const kinds = headings.map((heading) =>
    (heading instanceof Element && heading.matches(".number") ? ".number" : ""));
  const kind = (column: number) => kinds[column] ?? "";
  return make(".scrolls", make("table",
    make("thead", make("tr", ...headings.map((heading, i) => make(`th${kind(i)}`, heading)))),
    make("tbody", ...rows.map((row) =>
      make("tr", ...row.map((cell, i) => make(`td${kind(i)}`, cell)))))));
}

export interface Paragraph {
  /** Without one, it continues the paragraph before. */
  label?: string;
  text: string;
}

export function paragraphs(list: Paragraph[]): HTMLElement | false {
  return list.length > 0 && make(".paragraphs",
    ...list.flatMap(({ label, text }) => [make("b", label), make("span", text)]));
}

export function svg(tag: string, attributes: Record<string, string | number>,
  ...children: (Node | string)[]): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** Makes the element one stop for Tab, within which these keys work. */
export function onKeys(element: HTMLElement, label: string,
  actions: Record<string, () => void>): void {
  element.tabIndex = 0;
  element.role = "group";
  element.ariaLabel = label;
  element.onkeydown = (event) => {
    const action = actions[event.key];
    if (!action || event.target !== element || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    action();
  };
}

/** If the change takes away what has the focus, the nearest part of the page round it gets it. */
export function keepingFocus(change: () => void): void {
  const path: HTMLElement[] = [];
  for (let at = document.activeElement; at instanceof HTMLElement;
    at = at.parentElement?.closest("[tabindex]") ?? null)
    path.push(at);
  change();
  const kept = path.find((element) => element.getClientRects().length > 0);
  if (kept !== path[0])
    kept?.focus({ preventScroll: true });
}

/** Calls back whenever the element has a new width. */
export function onWidth(element: HTMLElement, action: (width: number) => void): void {
  let last = 0;
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (element.clientWidth > 0 && element.clientWidth !== last)
      action((last = element.clientWidth));
  })).observe(element);
}

export const sleep = (ms: number) => new Promise((wake) => setTimeout(wake, ms));
