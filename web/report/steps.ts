// The chart of the steps, each a bar that is stacked by cause.
import { causeColour } from "../common/causes";
import { fill, make, onKeys, onWidth, svg, swatch } from "../common/dom";
import { AXIS_WIDTH, RIGHT_MARGIN } from "../common/surface";
import { duration, joules } from "../common/units";
import { type Step, causeWords, stepSpan } from "./data";
import { type Page, type Section, marking } from "./section";
import { describeShares } from "./strips";

const [HEIGHT, TOP, FOOT] = [170, 12, 20];
const BAR_MAX = 110;
/** A warm-up step is cut at so many times the longest other, which it would flatten. */
const WARM_UP_CUT = 1.5;

/** 1, 2 or 5 times a power of ten. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((digit) => digit * power >= value) ?? 10);
}

export function steps(page: Page): Section | undefined {
  const { report } = page;
  const list = report.steps?.list ?? [];
  if (list.length < 2)
    return undefined;

  const steady = list.filter((step) => !step.warm_up && !step.stub);
  const longest = (some: Step[]) => Math.max(...some.map((step) => step.duration_ns), 1);
  const top = Math.min(longest(list), steady.length ? WARM_UP_CUT * longest(steady) : Infinity);
  const causes = report.causes.map(({ name }) => name)
    .filter((name) =>
      list.some(({ time }) => time.some((it) => it.cause === name && it.pct >= 0.5)));
  const [frame, caption] = [make(".steps"), make("p.caption")];
  const cursor = svg("rect", { class: "cursor", y: 1, height: HEIGHT - FOOT - 1, width: 0 });
  const yOf = (ns: number) => HEIGHT - FOOT - (HEIGHT - FOOT - TOP) * Math.min(ns / top, 1);
  let [slot, chosen] = [1, -1];

  function bar(step: Step, index: number): SVGElement {
    const [x, width] = [AXIS_WIDTH + index * slot, slot > 4 ? slot * 0.85 : slot];
    const height = yOf(0) - yOf(step.duration_ns);
    const parts = step.time.length ? report.causes.flatMap(({ name }) =>
      step.time.filter(({ cause }) => cause === name)) : [{ cause: "", pct: 100 }];
    let y = yOf(0);
    return svg("g", { opacity: step.warm_up || step.stub ? 0.45 : 1 },
      ...parts.map(({ cause, pct }) => svg("rect", {
        x, width, y: (y -= height * pct / 100), height: height * pct / 100,
        fill: causeColour(cause),
      })),
      step.duration_ns > top ? svg("text", { x: x + width / 2, y: TOP - 2, class: "middle" }, "▲")
        : "");
  }

  function axes(width: number): SVGElement[] {
    const tick = roundUp(top / 4);
    const every = Math.max(roundUp(40 / slot), 1);
    const levels = Array.from({ length: Math.floor(top / tick) + 1 }, (_, i) => i * tick);
    return [
      ...levels.flatMap((ns) => [
        svg("line", { x1: AXIS_WIDTH, x2: width - RIGHT_MARGIN, y1: yOf(ns), y2: yOf(ns) }),
        svg("text", { x: AXIS_WIDTH - 6, y: yOf(ns) + 4, class: "end" },
          ns ? duration(ns / 1e9) : "0")]),
      ...list.flatMap(({ number }, i) => number % every ? [] : svg("text",
        { x: AXIS_WIDTH + (i + 0.43) * slot, y: HEIGHT - 5, class: "middle" }, `${number}`))];
  }

  function choose(index: number): void {
    const step = list[(chosen = Math.min(Math.max(index, -1), list.length - 1))];
    const words = (cause: string) => causeWords(report, cause);

    cursor.setAttribute("x", `${AXIS_WIDTH + chosen * slot - 1}`);
    cursor.setAttribute("width", `${step ? Math.max(slot * 0.85, 1) + 2 : 0}`);
    fill(caption, !step ? [make("span.faint", "Choose a step to see it on the timeline.")] : [
      make("b", `Step ${step.number}`, step.warm_up && ", warm-up", step.stub && ", cut short",
        step.slow && ", slow", `: ${duration(step.duration_ns / 1e9)}`,
        step.energy_j != null && `, ${joules(step.energy_j)}`), " ",
      describeShares(step.time.map(({ cause, pct }) => [cause, pct / 100]), words)]);
  }

  function show(): void {
    const step = list[chosen];
    if (step)
      page.lead("timeline", marking(stepSpan(step), `step ${step.number}`));
  }

  function chooseAt({ clientX }: MouseEvent): void {
    const index = Math.floor((clientX - frame.getBoundingClientRect().left - AXIS_WIDTH) / slot);
    choose(index < list.length ? index : -1);
  }

  frame.style.height = `${HEIGHT}px`;
  onWidth(frame, (width) => {
    slot = Math.min((width - AXIS_WIDTH - RIGHT_MARGIN) / list.length, BAR_MAX);
    frame.replaceChildren(svg("svg", { width, height: HEIGHT }, ...axes(width), ...list.map(bar),
      cursor));
    choose(chosen);
  });
  frame.onpointermove = chooseAt;
  frame.onpointerleave = () => choose(-1);
  frame.onclick = (event) => {
    chooseAt(event);
    show();
  };
  onKeys(frame, "The steps. The arrow keys choose one, and Enter shows it on the timeline.", {
    ArrowLeft: () => choose(Math.max(chosen - 1, 0)), ArrowRight: () => choose(chosen + 1),
    Home: () => choose(0), End: () => choose(list.length), Enter: show,
  });
  caption.ariaLive = "polite";
  choose(-1);

  const count = report.steps?.count ?? 0;
  return {
    element: make("section.card",
      make(".titles", make("h2", "Steps"), make("span.faint",
        count > list.length && `the first ${list.length} of ${count}. `,
        steady.length < list.length && "Pale ones are not judged. ",
        top < longest(list) && "▲ goes higher.")),
      make(".legend", ...causes.map((cause) =>
        make("span", swatch(causeColour(cause)), causeWords(report, cause)))),
      frame, caption),
  };
}
