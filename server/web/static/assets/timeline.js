// Draws a history: lag with its projected course, and under it the rates and the members, on one scale of time.

import { dayAndTime, secondsOf, ticks, zone } from "./clock.js";
import { h, place, svg } from "./dom.js";
import { amount, compact, duration, label, UNKNOWN } from "./format.js";
import { curveOf, curveShapes, cutAt, key, pathOn, picture, reachOf, roundUp, stretches } from "./plot.js";

/** @import { Curve, Point } from "./plot.js" */
/** @import { Estimate, History } from "./types.js" */
/** @typedef {"lag" | "produceRate" | "consumeRate" | "memberCount"} Figure */

// The future gets at most this share of the past's width, so that the chosen range stays the subject.
const MOST_AHEAD = 0.5;
// A narrower gap has no room for the word "unknown".
const NAMED_GAP = 0.2;

/** @param {History} history It has points. @param {Estimate | undefined} estimate */
export function timeScale({ points, stepSeconds }, estimate) {
  const times = points.map(({ time }) => secondsOf(time));
  const [from, last] = [Math.min(...times), Math.max(...times)];
  const newest = estimate?.history.at(-1);
  const now = newest ? secondsOf(newest.time) : last;
  const whole = estimate && curveOf(estimate);
  const curve = whole && cutAt(whole, (last - from) * MOST_AHEAD);
  const to = Math.max(last, from + stepSeconds, curve ? now + reachOf(curve).seconds : 0);
  return { from, to, now, curve, x: (/** @type {number} */ time) => (time - from) / (to - from) };
}

/** @typedef {ReturnType<typeof timeScale>} TimeScale */

/** @param {History} history @param {Figure} figure @returns {[number, number | undefined][]} */
const seriesOf = ({ points }, figure) => points.map((point) => [secondsOf(point.time), point[figure] === undefined ? undefined : Number(point[figure])]);

/** @param {History} history @param {Figure[]} figures */
const known = (history, ...figures) => figures.flatMap((figure) => seriesOf(history, figure).flatMap(([, value]) => value ?? []));

/** What a screen reader gets for a lane. @param {string} name @param {number[]} values @param {{from: number, to: number}[]} gaps */
function meaning(name, values, gaps) {
  if (values.length === 0) return `${name}: ${UNKNOWN}`;
  const unknown = gaps.slice(0, 3).map(({ from, to }) => `, ${UNKNOWN} from ${dayAndTime(from)} to ${dayAndTime(to)}`).join("");
  return `${name}: between ${amount(Math.min(...values))} and ${amount(Math.max(...values))}${unknown}${gaps.length > 3 ? ", and later too" : ""}`;
}

/** Members come and go whole, so their line has steps. @param {Point[]} run @returns {Point[]} */
const inSteps = (run) => run.flatMap(([time, value], i) => [[time, run[i - 1]?.[1] ?? value], [time, value]]);

/** @param {History} history @param {TimeScale} scale @param {{name: string, figure: Figure, top: number, curve?: Curve}} lane */
function drawLane(history, { x, now }, { name, figure, top, curve }) {
  const { runs, gaps } = stretches(seriesOf(history, figure));
  const path = pathOn(x, top);
  const levels = figure === "lag" ? [0, 0.5, 1] : [0, 1];
  const shapes = runs.map((run) => (figure === "memberCount" ? inSteps(run) : run)).flatMap((run) => [
    svg("polygon", { class: "area", points: path([[run.at(0)?.[0] ?? 0, 0], ...run, [run.at(-1)?.[0] ?? 0, 0]]) }),
    svg("polyline", { class: "seen", points: path(run) }),
  ]);
  return h("div", { class: `lane ${figure}` },
    h("span", { class: "title" }, name),
    ...gaps.map(({ from, to }) => place(h("div", { class: "gap" }, x(to) - x(from) >= NAMED_GAP && h("i", {}, UNKNOWN)), { left: x(from), width: x(to) - x(from) })),
    picture(meaning(name, known(history, figure), gaps),
      svg("path", { class: "grid", d: levels.map((share) => `M0 ${share * 100}H100`).join("") }),
      ...curveShapes(curve, pathOn((seconds) => x(now + seconds), top)), ...shapes),
    ...levels.map((share) => runs.length > 0 || curve ? place(h("span", { class: "level" }, compact(top * share)), { bottom: share }) : undefined));
}

/** @param {History} history @param {TimeScale} scale */
export function lanes(history, scale) {
  const most = (/** @type {Figure[]} */ ...figures) => Math.max(0, ...known(history, ...figures));
  // The two rates share a scale, so that a deficit shows. It is rounded in tenths, since a rate may be small.
  const fastest = roundUp(most("produceRate", "consumeRate") * 10) / 10;
  const { curve, x, from, to, now } = scale;
  return [
    drawLane(history, scale, { name: "Total lag", figure: "lag", top: roundUp(Math.max(most("lag"), reachOf(curve).lag)), curve }),
    drawLane(history, scale, { name: "Arriving, per second", figure: "produceRate", top: fastest }),
    drawLane(history, scale, { name: "Consumed, per second", figure: "consumeRate", top: fastest }),
    drawLane(history, scale, { name: "Members", figure: "memberCount", top: Math.max(1, most("memberCount")) }),
    curve && place(h("div", { class: "now" }, h("span", {}, "now")), { left: x(now) }),
    h("div", { class: "ticks" }, ...ticks(from, to).map(({ time, text }) => place(h("span", { class: "moment" }, text), { left: x(time), "--along": 0.5 }))),
  ];
}

/** @param {History} history @param {TimeScale} scale */
export function legend({ stepSeconds, sources }, { curve }) {
  const from = sources.map((source) => label(source.replace("HISTORY_", ""))).join(", ");
  return [
    curve && key("projected", "Projected"),
    curve && curve.band.length > 0 && key("band", "Its range"),
    key("hatched", "Unknown"),
    h("span", {}, `A point every ${duration(stepSeconds)}`),
    h("span", {}, `Times in ${zone()}`),
    from !== "" && h("span", {}, `Source: ${from}`),
  ];
}
