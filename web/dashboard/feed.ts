// The connection to the server, which reconnects by itself. docs/live.md gives the messages.
import { withToken } from "../common/address";
import { sleep } from "../common/dom";
import type { Store } from "../common/store";

export type ConnectionState = "loading" | "live" | "stale" | "refused";

/** A browser allows six connections to a server, so only this many frames stream. Others poll. */
const STREAMS = 4;
const POLL_MS = 500;
const RETRY_MS = 1000;
const SILENCE_MS = 4000;

async function withAStream(work: (streaming: boolean) => Promise<void>): Promise<void> {
  if (!navigator.locks)
    return work(true);
  for (let slot = 0; slot < STREAMS; slot++) {
    if (await navigator.locks.request(`gpuwhy-${slot}`, { ifAvailable: true },
      async (lock) => lock != null && (await work(true), true)))
      return;
  }
  return work(false);
}

export class Feed {
  state: ConnectionState = "loading";
  private query: Record<string, string> = {};
  private request = new AbortController();
  private lastMessageAt = performance.now();
  /** Whether the store has had readings for this subscription. */
  continues = false;

  constructor(private store: Store, private onUpdate: () => void) {
    setInterval(() => this.checkSilence(), 1000);
    document.addEventListener("visibilitychange", () => this.subscribe(this.query));
  }

  subscribe(query: Record<string, string>): void {
    this.query = query;
    this.continues = false;
    this.state = this.state === "live" ? "loading" : this.state;
    this.lastMessageAt = performance.now();
    this.request.abort();
  }

  async run(): Promise<never> {
    for (;;) {
      const { signal } = (this.request = new AbortController());
      let pause = POLL_MS;
      try {
        if (!document.hidden)
          await withAStream((streaming) => this.listen(streaming, signal));
      } catch {
        this.continues = false;
        pause = signal.aborted ? 0 : RETRY_MS;
        if (!signal.aborted)
          this.setState("stale");
      }
      await sleep(pause);
    }
  }

  private setState(state: ConnectionState): void {
    this.state = state;
    this.onUpdate();
  }

  private checkSilence(): void {
    if (document.hidden || this.state === "refused" ||
      performance.now() - this.lastMessageAt < SILENCE_MS)
      return;
    this.setState("stale");
    if (performance.now() - this.lastMessageAt > 4 * SILENCE_MS)
      this.subscribe(this.query);
  }

  private async listen(streaming: boolean, signal: AbortSignal): Promise<void> {
    const query = {
      ...this.query,
      ...(streaming ? {} : { once: "1" }),
      ...(this.continues ? this.store.position() : {}),
    };
    const response = await fetch(withToken("stream", query),
      { signal, headers: { Accept: "text/event-stream" } });
    if (response.status === 403)
      return this.setState("refused");
    if (!response.ok || !response.body)
      throw new Error(response.statusText);

    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = "", part; !(part = await reader.read()).done;) {
      this.lastMessageAt = performance.now();
      const messages = (unread + part.value).split("\n\n");
      unread = messages.pop() ?? "";
      if (!signal.aborted)
        messages.forEach((message) => this.take(message));
    }
  }

  private take(message: string): void {
    const data = JSON.parse(message.slice(message.indexOf("\ndata: ") + "\ndata: ".length));
    if (message.startsWith("event: status")) {
      this.store.status = data;
      return;
    }
    if (message.startsWith("event: wait"))
      return this.setState("loading");
    this.store.add(data);
    this.continues = true;
    this.setState("live");
  }
}
