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

export function button(label: string, action: () => void): HTMLElement {
  const element = make("button", label);
  element.onclick = action;
  return element;
}

export function swatch(colour: string): HTMLElement {
  const element = make("i.swatch");
  element.style.background = colour;
  return element;
}

/** A bar that is `share` full. */
export function meter(share: number | null, colour: string): HTMLElement {
  const level = make("i");
  level.style.width = `${100 * Math.min(Math.max(share ?? 0, 0), 1)}%`;
  level.style.background = colour;
  return make("span.meter", level);
}

export function card(title: string, ...children: Child[]): HTMLElement {
  return make("section.card", make("h2", title), ...children);
}

/** A heading that starts with ">" is over numbers. */
export function table(headings: string[], rows: Child[][]): HTMLElement {
  const kind = (column: number) => (headings[column]?.startsWith(">") ? ".number" : "");
  return make(".scrolls", make("table",
    make("thead", make("tr", ...headings.map((text, i) =>
      make(`th${kind(i)}`, text.replace(/^>/, ""))))),
    make("tbody", ...rows.map((row) =>
      make("tr", ...row.map((cell, i) => make(`td${kind(i)}`, cell)))))));
}

/** Calls back whenever the element has a new width. */
export function onWidth(element: HTMLElement, action: (width: number) => void): void {
  let last = 0;
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (element.clientWidth > 0 && element.clientWidth !== last)
      action((last = element.clientWidth));
  })).observe(element);
}
