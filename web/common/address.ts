// A page's settings, which it keeps in its URL so that reload, Back and a pasted link restore them.
import type { Span } from "./view";

export type Changes = Record<string, string>;

/** Changes to the same settings that come sooner than this make one entry in the history. */
const SAME_GESTURE_MS = 700;
/** Browsers ignore a page that writes its history too often. */
const WRITE_PERIOD_MS = 120;

export function withToken(route: string, query: Changes = {}): string {
  const token = new URLSearchParams(location.search).get("token");
  const words = new URLSearchParams({ ...query, ...(token ? { token } : {}) }).toString();
  return `./${route}${words && "?"}${words}`;
}

export function spanText(span: Span | null | undefined): string {
  return span ? span.map((time) => Number(time.toFixed(9))).join("_") : "";
}

export class Address {
  onChange: () => void = () => undefined;
  private settings = new URLSearchParams();
  private lastNames = "";
  private lastChangeAt = -Infinity;
  private lastWriteAt = -Infinity;
  private timer = 0;

  /** A file's settings go in the fragment, which is never sent to wherever the file is hosted. */
  constructor(private part: "hash" | "search") {
    this.read();
    addEventListener("popstate", () => {
      this.read();
      this.onChange();
    });
  }

  get(name: string): string {
    return this.settings.get(name) ?? "";
  }

  span(name: string): Span | null {
    const [from = NaN, to = NaN] = this.get(name).split("_").map(Number);
    return from <= to && Number.isFinite(to - from) ? [from, to] : null;
  }

  /** The settings as a query or a fragment, with these changes. An empty value is no setting. */
  with(changes: Changes): URLSearchParams {
    return new URLSearchParams(Object.entries({ ...Object.fromEntries(this.settings), ...changes })
      .filter(([, value]) => value));
  }

  /** `path` is another page of the same application. */
  set(changes: Changes, path?: string): void {
    const [now, names] = [performance.now(), Object.keys(changes).join()];
    const changed = this.with(changes);
    const continues =
      !path && names === this.lastNames && now - this.lastChangeAt < SAME_GESTURE_MS;

    if (!path && `${changed}` === `${this.settings}`)
      return;
    [this.settings, this.lastNames, this.lastChangeAt] = [changed, names, now];
    clearTimeout(this.timer);
    if (continues && now - this.lastWriteAt < WRITE_PERIOD_MS)
      this.timer = setTimeout(() => this.write("replaceState"), WRITE_PERIOD_MS);
    else
      this.write(continues ? "replaceState" : "pushState", path);
    this.onChange();
  }

  private read(): void {
    clearTimeout(this.timer);
    this.lastNames = "";
    this.settings = new URLSearchParams(location[this.part].slice(1));
  }

  private write(method: "pushState" | "replaceState", path = location.href): void {
    this.lastWriteAt = performance.now();
    // A viewer that shows the file's text in a frame gives it no URL to keep anything in.
    if (!/^(https?|file):$/.test(location.protocol))
      return;
    const url = new URL(path, location.href);
    url[this.part] = `${this.settings}`;
    history[method](null, "", url);
  }
}
