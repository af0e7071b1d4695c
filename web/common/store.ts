// A page's copy of the server's data: the latest status, and each device's time series.
import type { Finding, Note } from "./findings";
import type { ServerState } from "./progress";
import type { Value } from "./units";

export interface Device {
  id: number;
  host: string;
  label?: string;
  name?: string;
  in_job: boolean;
  mig?: boolean;
}

export interface Process {
  gpu: number;
  pid: number;
  user?: string;
  part?: string;
  command?: string;
  cpus?: string;
  memory_bytes?: number;
}

export interface Status extends ServerState {
  dated: boolean;
  subject: string;
  tone: string;
  verdict: string;
  caveats?: string;
  alerts: { tone: string; text: string }[];
  gpus: Device[];
  hosts: Device[];
  processes: Process[];
  findings: Finding[];
  notes: Note[];
}

export interface Readings {
  generation: number;
  step_ns: number;
  first: number;
  from: number;
  last: number;
  /** By device and metric: the present value, and then the slots from `from` on. A device whose
   * readings are overdue has `age_s`, and its last values. */
  devices: Record<number, Record<string, Value[]>>;
  cores: Value[];
}

/** One file's readings may arrive this much later than another's, so they are asked for again. */
const OVERLAP_S = 30;
/** A reading this old still stands for a past moment. */
const RECENT_S = 2;
/** The metrics that have no history, and hardly change. */
const STEADY = /_total_bytes$|_limit_w$/;

export class Store {
  status?: Status;
  private readings: Readings =
    { generation: 0, step_ns: 1, first: 0, from: 0, last: -1, devices: {}, cores: [] };
  private slots = new Map<string, Value[]>();

  /** Merges an update into new arrays, so that an earlier copy() is not affected. */
  add(update: Readings): void {
    const dropped = update.first - this.readings.first;
    const slots = new Map<string, Value[]>();

    for (const [id, metrics] of Object.entries(update.devices)) {
      for (const [metric, values] of Object.entries(metrics)) {
        const old = this.slots.get(`${id} ${metric}`) ?? [];
        const kept = Array.from({ length: update.from - update.first },
          (_, slot) => old[slot + dropped] ?? null);
        slots.set(`${id} ${metric}`, kept.concat(values.slice(1)));
      }
    }
    this.slots = slots;
    this.readings = update;
  }

  copy(): Store {
    return Object.assign(new Store(), this);
  }

  /** A copy that ends at this time, and has the values of then. It needs their histories. */
  until(time: number): Store {
    const past = this.copy();
    const { first, devices } = this.readings;
    const last = Math.min(Math.round(time / this.step), this.readings.last);
    const then = (history: Value[] = []) =>
      history.slice(-Math.ceil(RECENT_S / this.step)).filter((value) => value != null).slice(-1);

    if (last === this.readings.last)
      return past;
    past.slots = new Map([...this.slots].map(([key, history]) =>
      [key, history.slice(0, Math.max(last - first + 1, 0))]));
    past.readings = {
      ...this.readings, last, cores: [],
      devices: Object.fromEntries(Object.entries(devices).map(([id, metrics]) => [id,
        Object.fromEntries(Object.entries(metrics).map(([metric, values]) => [metric,
          STEADY.test(metric) ? values : then(past.slots.get(`${id} ${metric}`))]))])),
    };
    return past;
  }

  /** Query parameters that tell the server which readings need not be sent again. */
  position(): Record<string, string> {
    const { generation, step_ns, last } = this.readings;
    const since_s = Math.floor(last * this.step - OVERLAP_S);
    return { generation: `${generation}`, step_ns: `${step_ns}`, since_s: `${since_s}` };
  }

  get step(): number {
    return this.readings.step_ns / 1e9;
  }

  get cores(): Value[] {
    return this.readings.cores;
  }

  /** The time of each slot, in Unix seconds. */
  times(): number[] {
    const { first, last } = this.readings;
    return Array.from({ length: last - first + 1 }, (_, slot) => (first + slot) * this.step);
  }

  /** How many seconds old the device's last reading is, if the next is overdue. */
  age(device: Device): Value {
    return this.lastValue(device, "age_s");
  }

  /** Unknown if it is old. */
  value(device: Device, metric: string): Value {
    return this.age(device) ? null : this.lastValue(device, metric);
  }

  lastValue(device: Device, metric: string): Value {
    return this.readings.devices[device.id]?.[metric]?.[0] ?? null;
  }

  history(device: Device, metric: string): Value[] {
    return this.slots.get(`${device.id} ${metric}`) ?? [];
  }
}
