// A section is one part of the report. Sections lead to each other only through the address:
//
//   t, mark, why   the span in view; the marked span; and what that shows
//   find, name     text that names hold, or a whole name or line, to be highlighted
//   event, open    the chosen event; the tracks that are unfolded
//   rank, host     the rank whose tracks are scrolled to; the host whose GPUs are charted
//   measure        whether a drag measures
//   cause          whose lines are listed
//   flame, frame   the flame graph's weight, and the frame that it is zoomed to
//   show           the section to scroll to, when the page is opened from a link
import { type Address, type Changes, spanText } from "../common/address";
import { stepped } from "../common/surface";
import type { Span, View } from "../common/view";
import type { Report } from "./data";
import type { Server } from "./server";
import type { Trace } from "./trace";

export interface Page {
  report: Report;
  address: Address;
  whole: Trace;
  server: Server;
  /** Makes the changes, and scrolls to a section, which takes the focus. */
  lead(id: string, changes?: Changes): void;
}

export interface ReportView extends View {
  /** The finest that covers the span. */
  trace: Trace;
}

export interface Section {
  element: HTMLElement;
  draw?(view: ReportView): void;
  /** Another section has led to these settings, which may be the same as before. */
  askedFor?(changes: Changes): void;
}

/** The changes that mark a span, and zoom to it. */
export function marking(span: Span, why: string): Changes {
  return { t: spanText(stepped(span, 1.5)), mark: spanText(span), why, event: "", name: "" };
}
