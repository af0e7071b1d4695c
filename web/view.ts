// What a page's panels draw from, and what they are.
import type { Device, Status, Store } from "./store";
import { MOST_LINES, nthColour } from "./theme";

export type Span = [number, number];

export interface Subject extends Device {
  title: string;
  colour: string;
}

export interface View {
  store: Store;
  finished: boolean;
  /** What times count from; absent if they are told by the clock. */
  origin?: number;
  /** Those of the chosen host, or all. */
  gpus: Subject[];
  hosts: Subject[];
  times: number[];
  span: Span;
  zoom(span: Span | null): void;
  chooseHost(host: string): void;
}

export interface LiveView extends View {
  status: Status;
}

export interface Panel<Seen extends View = LiveView> {
  element: HTMLElement;
  /** The metrics whose present value it needs, and those whose past too. */
  latest?: string[];
  history?: string[];
  draw(view: Seen): void;
}

/** A GPU's colour goes by its place in the job or, in a large job, on its host. */
export function subjects(all: Device[], host: string, prefix: string): Subject[] {
  const chosen = all.filter((device) => !host || device.host === host);
  const hosts = byHost(chosen);
  return chosen.map((device) => ({
    ...device,
    title: device.label?.includes(":") ? device.label : `${prefix}${device.label ?? ""}`,
    colour: nthColour((areMany(all) && hosts.get(device.host) || all).indexOf(device)),
  }));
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
