// Lag over time, and the line and range that the API's catch-up times imply.

import { h, place, svg } from "./dom.js";
import { compact, count, duration } from "./format.js";

/** @import { Estimate } from "./types.js" */
/** @typedef {[seconds: number, lag: number]} Point Seconds count from the newest reading. */
/** @typedef {{eta: number, low: number, high?: number, end: number}} Projection */

// A minute of history beside an hour of forecast would be a sliver, so each side gets this much of the width.
const LEAST_SHARE = 0.35;

/** @param {Estimate} estimate @returns {Projection | undefined} */
function projectionOf({ etaSeconds: eta, etaLowSeconds: low, etaHighSeconds: high }) {
  if (!eta) return undefined;
  return { eta, low: low ?? eta, high, end: Math.min(high ?? Infinity, eta * 2) * 1.04 };
}

/** A round number, at least this large, whose half is whole. @param {number} value */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return magnitude * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * magnitude >= value) ?? 10);
}

/** @param {Point[]} points @param {number} future */
function scaleOf(points, future) {
  const past = Math.max(1, ...points.map(([seconds]) => -seconds));
  const natural = past / (past + future);
  const now = future ? Math.min(Math.max(natural, LEAST_SHARE), 1 - LEAST_SHARE) : 1;
  const top = roundUp(Math.max(...points.map(([, lag]) => lag)));
  const x = (/** @type {number} */ seconds) => now + (seconds <= 0 ? (seconds / past) * now : (seconds / future) * (1 - now));
  const path = (/** @type {Point[]} */ corners) => corners.map(([s, lag]) => `${(x(s) * 100).toFixed(2)},${(100 - (lag / top) * 100).toFixed(2)}`).join(" ");
  return { past, now, top, x, path, twoScales: now !== natural };
}

/** @typedef {ReturnType<typeof scaleOf>} Scale */

/** @param {Projection} projection @param {number} lag @param {Scale} scale */
function projectionShapes({ eta, low, high, end }, lag, { path }) {
  const reach = Math.min(high ?? end, end);
  const leftAtReach = high === undefined ? lag : lag * (1 - reach / high);
  return [
    svg("polygon", { class: "band", points: path([[0, lag], [low, 0], [reach, 0], [reach, leftAtReach]]) }),
    svg("polyline", { class: "projected", points: path([[0, lag], [eta, 0]]) }),
  ];
}

/** @param {Scale} scale @param {Projection | undefined} projection */
function axisLabels({ past, now, top, x }, projection) {
  const level = (/** @type {number} */ share) => place(h("span", { class: "level" }, compact(top * share)), { bottom: share });
  const moment = (/** @type {string} */ text, /** @type {number} */ left) => place(h("span", { class: "moment" }, text), { left, "--along": left > 0.05 && left < 0.95 ? 0.5 : Math.round(left) });
  return [level(0), level(0.5), level(1), moment(`−${duration(past)}`, 0), moment("now", now), projection && moment(`+${duration(projection.eta)}`, x(projection.eta))];
}

/** @param {Projection | undefined} projection @param {boolean} twoScales */
function legend(projection, twoScales) {
  const key = (/** @type {string} */ kind, /** @type {string} */ text) => h("span", { class: `key ${kind}` }, text);
  const upper = projection?.high === undefined ? "never" : duration(projection.high);
  return h("figcaption", {}, key("seen", "Total lag"),
    projection && key("projected", "Projected"),
    projection && key("band", `Range: ${duration(projection.low)} to ${upper}`),
    twoScales && h("span", {}, "The time scale changes at now"));
}

/** @param {Estimate} estimate */
export function lagChart(estimate) {
  const { history } = estimate;
  const [oldest, newest] = [history.at(0), history.at(-1)];
  if (!oldest || !newest || oldest === newest) return h("p", { class: "no-chart" }, "Too little history for a chart.");
  /** @type {Point[]} */
  const points = history.map(({ time, lag }) => [(Date.parse(time) - Date.parse(newest.time)) / 1000, Number(lag)]);
  const projection = projectionOf(estimate);
  const scale = scaleOf(points, projection?.end ?? 0);
  const meaning = `Total lag went from ${count(oldest.lag)} to ${count(newest.lag)} in ${duration(scale.past)}`;
  const picture = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": meaning },
    svg("path", { class: "grid", d: `M0 0H100M0 50H100M0 100H100M${scale.now * 100} 0V100` }),
    svg("polygon", { class: "area", points: scale.path([[-scale.past, 0], ...points, [0, 0]]) }),
    ...(projection ? projectionShapes(projection, Number(newest.lag), scale) : []),
    svg("polyline", { class: "seen", points: scale.path(points) }));
  return h("figure", {}, h("div", { class: "plot" }, picture, ...axisLabels(scale, projection)), legend(projection, scale.twoScales));
}
