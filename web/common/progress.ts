// How far the server has come in reading a finished job.
import { make, meter } from "./dom";

export interface ServerState {
  state: "sampling" | "following" | "reading" | "finished";
  /** It changes whenever the server shows other data. */
  generation: number;
  progress?: { stage: string; records: number; pct: number };
}

export function progressBox({ progress }: ServerState): HTMLElement | undefined {
  return progress && make(".card.progress",
    make("b", `${progress.stage}… ${progress.pct}%`),
    meter(progress.pct / 100, "var(--accent)"),
    make("span.faint", `${progress.records.toLocaleString("en")} records read`));
}
