// A served report's connection: it fetches detail as the view narrows, and notices a server that
// has gone.
import { withToken } from "../common/address";
import { fill, make, sleep } from "../common/dom";
import { type ServerState, progressBox } from "../common/progress";
import type { Span } from "../common/view";
import type { Report } from "./data";
import { type Event, type Trace, isMerged, linkedEvents, spanOfKey, unpackTrace } from "./trace";

const SETTLE_MS = 120;
const PROGRESS_MS = 300;
const HEARTBEAT_MS = 2000;
const PATIENCE_MS = 5000;
/** How far from an event its launch or its work is looked for. */
const LINK_REACH_S = 10;
const MARGIN_S = 1e-6;
/** By how much the view must narrow for a new detail to show more than the page, or the last
 * one. */
const PAGE_GAIN = 12;
const DETAIL_GAIN = 4;

const GONE = "The server is not answering";

/** Gives what is wrong, as the start of a sentence, if there is no answer. */
async function askState(): Promise<ServerState | string> {
  try {
    const response =
      await fetch(withToken("progress"), { signal: AbortSignal.timeout(PATIENCE_MS) });
    return response.ok ? await response.json()
      : response.status === 403 ? "The server has a new token" : GONE;
  } catch {
    return GONE;
  }
}

/** Stands in for the report until the server has read the job. */
export async function waitForReport(): Promise<void> {
  const main = make("main");

  main.role = "status";
  document.body.dataset.state = "loading";
  document.body.append(make("header.ruled", make("b.brand", "gpuwhy")), main);
  for (; ; await sleep(PROGRESS_MS)) {
    const answer = await askState();
    if (typeof answer === "string")
      fill(main, [make("p.banner", `${answer}. See the terminal in which it was started.`)]);
    else if (answer.state === "reading")
      fill(main, [make("h1", "The files are being read."), progressBox(answer)]);
    else
      return answer.state === "finished" ? location.reload() : location.replace(withToken(""));
  }
}

export class Server {
  isLoading = false;
  private silence = "";
  private failure = "";
  private detail: Trace;
  private wanted?: Span;
  private request = new AbortController();
  private timer = 0;
  private viewer = Math.random().toString(36).slice(2);

  constructor(private report: Report, private whole: Trace, private onChange: () => void) {
    this.detail = whole;
    if (report.served)
      void this.watch();
  }

  /** A sentence on why there will be no more detail, or "". */
  get problem(): string {
    return this.silence || this.failure;
  }

  /** The finest trace that covers the span. A finer one is fetched once the view has settled. */
  traceFor(span: Span): Trace {
    const covers = ([from, to]: Span) => from <= span[0] && span[1] <= to;
    const trace = covers(this.detail.span) ? this.detail : this.whole;
    const length = span[1] - span[0];
    const isCoarse = isMerged(trace) || trace.strips.some(({ bin }) => bin) ||
      trace.store.step > Math.max(0.001, length / 300);
    const gains = ([from, to]: Span, gain: number) => gain * length < to - from;

    if (this.report.served && isCoarse &&
      gains(trace.span, trace === this.whole ? PAGE_GAIN : DETAIL_GAIN) &&
      !(this.wanted && covers(this.wanted) && !gains(this.wanted, DETAIL_GAIN)))
      this.want([span[0] - length / 2, span[1] + length / 2]);
    return trace;
  }

  /** For an event whose launch or work is not in the trace at hand. */
  async fetchLinked(event: Event): Promise<Event[]> {
    const { start, end, correlation } = event.slice;
    const trace = await this.fetch([start - LINK_REACH_S, end + LINK_REACH_S],
      { correlation: `${correlation}`, viewer: `${this.viewer}-link` });
    this.onChange();
    return trace ? linkedEvents(trace, event) : [];
  }

  /** For an event that the trace at hand has merged. */
  async fetchEvent(key: string): Promise<Trace | undefined> {
    const [start, end] = spanOfKey(key);
    return end >= start && Number.isFinite(end - start)
      ? this.fetch([start - MARGIN_S, end + MARGIN_S], { viewer: `${this.viewer}-event` })
      : undefined;
  }

  /** Twice the span in view is asked for, so that a small move needs no new request. */
  private want(span: Span): void {
    this.request.abort();
    const { signal } = (this.request = new AbortController());

    [this.wanted, this.isLoading] = [span, true];
    clearTimeout(this.timer);
    this.timer = setTimeout(async () => {
      const trace = await this.fetch(span, { viewer: this.viewer }, signal);
      if (signal.aborted)
        return;
      [this.detail, this.isLoading] = [trace ?? this.detail, false];
      this.onChange();
    }, SETTLE_MS);
  }

  private async fetch([from, to]: Span, query: Record<string, string>,
    signal?: AbortSignal): Promise<Trace | undefined> {
    try {
      const response =
        await fetch(withToken("detail", { from_s: `${from}`, to_s: `${to}`, ...query }),
          { signal });
      this.failure = response.ok ? "" : `No more detail can be shown. ${await response.text()}`;
      return response.status === 200 ? unpackTrace(await response.json(), this.report) : undefined;
    } catch {
      this.silence = signal?.aborted ? this.silence : `${GONE}, so no more detail can be shown.`;
      return undefined;
    }
  }

  private async watch(): Promise<never> {
    for (let shown: number | undefined; ; await sleep(HEARTBEAT_MS)) {
      const answer: ServerState | string | undefined =
        document.hidden && shown ? undefined : await askState();
      shown ??= typeof answer === "object" ? answer.generation : undefined;
      const silence = answer === undefined ? this.silence
        : typeof answer === "string" ? `${answer}, so no more detail can be shown.`
          : answer.generation !== shown || answer.state !== "finished"
            ? "The job's files have changed. Reload the page to see them." : "";
      if (silence === this.silence)
        continue;
      [this.silence, this.wanted] = [silence, undefined];
      this.onChange();
    }
  }
}
