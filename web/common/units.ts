// Numbers as people read them.

export type Value = number | null;

export interface Unit {
  /** With its unit, or "unknown". */
  format(value: Value | undefined): string;
  /** Where an axis ends, if it has a natural end. */
  full?: number;
  /** What an axis reaches at the least. */
  least: number;
  binary?: boolean;
}

export function digits(value: number): string {
  return Math.abs(value) >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3)));
}

function scaled(base: number, names: string[], first = 1): Unit["format"] {
  return (value) => {
    if (value == null)
      return "unknown";
    let size = first;
    let at = 0;
    for (; at < names.length - 1 && Math.abs(value) >= size * base * 0.9995; at++)
      size *= base;
    return `${digits(value / size)} ${names[at]}`;
  };
}

const whole = (name: string): Unit["format"] => (value) =>
  value == null ? "unknown" : `${value.toFixed(0)}${name}`;

export const percent: Unit = { format: whole("%"), full: 100, least: 100 };
export const celsius: Unit = { format: whole(" °C"), least: 40 };
export const megahertz: Unit = { format: whole(" MHz"), least: 100 };
export const watts: Unit = { format: scaled(1000, ["W", "kW", "MW"]), least: 10 };
export const joules = scaled(1000, ["µJ", "mJ", "J", "kJ", "MJ", "GJ"], 1e-6);
export const flops = scaled(1000, ["MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"], 1e6);
export const bytes: Unit = {
  format: scaled(1024, ["B", "KiB", "MiB", "GiB", "TiB"]), least: 2 ** 20, binary: true,
};
export const rate: Unit = {
  format: scaled(1024, ["B/s", "KiB/s", "MiB/s", "GiB/s", "TiB/s"]), least: 2 ** 20, binary: true,
};

const brief = scaled(1000, ["ns", "µs", "ms", "s"], 1e-9);

export function duration(seconds: number): string {
  if (Math.abs(seconds) < 600)
    return brief(seconds);
  return seconds < 7200 ? `${digits(seconds / 60)} min` : `${digits(seconds / 3600)} h`;
}

/** By the names that src/report/data_table.c gives to units. */
export const formats: Record<string, (value: number) => string> = {
  percent: (value) => `${value.toFixed(Math.abs(value) < 10 ? 1 : 0)}%`,
  share: (value) => `${value.toFixed(1)}%`,
  count: (count) => count.toLocaleString("en"),
  ns: (time) => duration(time / 1e9),
  bytes: bytes.format, bytes_per_s: rate.format, watts: watts.format, celsius: celsius.format,
  joules, flops_per_s: flops, id: String,
};

/** A part of a whole, which is never rounded to nothing. */
export function share(pct: number): string {
  return pct > 0 && pct < 0.5 ? "<1%" : `${pct.toFixed(0)}%`;
}

export function timeOfDay(seconds: number, decimals = 0): string {
  const date = new Date(seconds * 1000);
  const fraction = (date.getMilliseconds() / 1000).toFixed(3).slice(1, decimals && decimals + 2);
  return date.toTimeString().slice(0, 8) + fraction;
}

const throttleReasons: [number, string][] = [
  [0x60, "heat"], [0x80, "power brake"], [0x08, "hardware"], [0x04, "power cap"]];

export const HARMFUL_THROTTLING = 0xe8;

export const throttling: Unit = {
  format: (bits) => bits == null ? "unknown"
    : throttleReasons.filter(([bit]) => bits & bit).map(([, name]) => name).join(", ") || "none",
  least: 1,
};

export function sum(values: Value[]): Value {
  const known = values.filter((value) => value != null);
  return known.length ? known.reduce((a, b) => a + b) : null;
}

export function mean(values: Value[]): Value {
  const total = sum(values);
  return total == null ? null : total / values.filter((value) => value != null).length;
}

export function greatest(values: Value[]): Value {
  return values.reduce((a, b) => (a == null || (b != null && b > a) ? b : a), null);
}
