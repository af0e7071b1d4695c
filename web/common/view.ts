// A panel is one card of a page. A view is the data and the time span that panels draw.
import type { Device, Status, Store } from "./store";
import { MOST_LINES, nthColour } from "./theme";

export type Span = [number, number];

export interface StyledDevice extends Device {
  title: string;
  colour: string;
}

export interface View {
  store: Store;
  finished: boolean;
  /** The time that labels count from; absent if they show the time of day. */
  origin?: number;
  /** The devices of the chosen host, or of all hosts. */
  gpus: StyledDevice[];
  hosts: StyledDevice[];
  times: number[];
  span: Span;
  isZoomed: boolean;
  /** Null shows everything. */
  zoom(span: Span | null): void;
  /** A span that stands out, since it was measured or is a finding's. */
  mark?: Span | null;
  measure?(span: Span): void;
  /** Whether a drag measures even without Shift. */
  measures?: boolean;
  chooseHost(host: string): void;
}

export interface LiveView extends View {
  status: Status;
  /** The chosen one, or "". */
  host: string;
  isPaused: boolean;
}

export interface Panel<Seen extends View = LiveView> {
  element: HTMLElement;
  /** The metrics of which it needs the latest value, and those of which it needs the history. */
  latest?: string[];
  history?: string[];
  draw(view: Seen): void;
}

/** A GPU's colour goes by its place in the job or, in a large job, on its host. */
export function styleDevices(all: Device[], host: string, prefix: string): StyledDevice[] {
  const chosen = all.filter((device) => !host || device.host === host);
  const hosts = byHost(chosen);
  return chosen.map((device) => ({
    ...device,
    title: device.label?.includes(":") ? device.label : `${prefix}${device.label ?? ""}`,
    colour: nthColour((areMany(all) && hosts.get(device.host) || all).indexOf(device)),
  }));
}

/** The span nearest to `wanted` that lies within `limits`, and is at least `least` long. */
export function within([from, to]: Span, [first, last]: Span, least: number): Span {
  const length = Math.min(Math.max(to - from, least), last - first);
  const start = Math.max(Math.min(from, last - length), first);
  return [start, Math.min(start + length, last)];
}

export function areMany(devices: Device[]): boolean {
  return devices.length > MOST_LINES;
}

export function byHost<T extends Device>(devices: T[]): Map<string, T[]> {
  const hosts = new Map<string, T[]>();
  for (const device of devices)
    hosts.set(device.host, [...(hosts.get(device.host) ?? []), device]);
  return hosts;
}
