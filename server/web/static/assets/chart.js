// The last minutes of lag, and all of its projected course.

import { h, place, svg } from "./dom.js";
import { compact, count, duration } from "./format.js";
import { curveOf, curveShapes, key, pathOn, picture, reachOf, roundUp } from "./plot.js";

/** @import { Curve, Point } from "./plot.js" */
/** @import { Estimate } from "./types.js" */

// A minute of history beside an hour of forecast would be a sliver, so each side gets this much of the width.
const LEAST_SHARE = 0.35;

/** @param {Point[]} points Their times are seconds from the newest. @param {Curve | undefined} curve */
function scaleOf(points, curve) {
  const { seconds: future, lag: highest } = reachOf(curve);
  const past = Math.max(1, ...points.map(([seconds]) => -seconds));
  const natural = past / (past + future);
  const now = future ? Math.min(Math.max(natural, LEAST_SHARE), 1 - LEAST_SHARE) : 1;
  const top = roundUp(Math.max(highest, ...points.map(([, lag]) => lag)));
  const x = (/** @type {number} */ seconds) => now + (seconds <= 0 ? (seconds / past) * now : (seconds / future) * (1 - now));
  return { past, future, now, top, x, path: pathOn(x, top), twoScales: now !== natural };
}

/** @param {ReturnType<typeof scaleOf>} scale @param {Estimate} estimate */
function axisLabels({ past, future, now, top, x }, { etaSeconds }) {
  const level = (/** @type {number} */ share) => place(h("span", { class: "level" }, compact(top * share)), { bottom: share });
  const moment = (/** @type {string} */ text, /** @type {number} */ left) => place(h("span", { class: "moment" }, text), { left, "--along": left > 0.05 && left < 0.95 ? 0.5 : Math.round(left) });
  // An early catch-up time would be written over "now".
  const ahead = etaSeconds && etaSeconds > future / 3 && etaSeconds < future ? etaSeconds : future;
  return [level(0), level(0.5), level(1), moment(`−${duration(past)}`, 0), moment("now", now), future > 0 && moment(`+${duration(ahead)}`, x(ahead))];
}

/** @param {Estimate} estimate @param {Curve | undefined} curve @param {boolean} twoScales */
function legend({ etaSeconds: eta, etaLowSeconds: low, etaHighSeconds: high }, curve, twoScales) {
  const range = eta ? `Range: ${duration(low ?? eta)} to ${high === undefined ? "never" : duration(high)}` : "Range";
  return h("figcaption", {}, key("seen", "Total lag"),
    curve && key("projected", "Projected"),
    curve && curve.band.length > 0 && key("band", range),
    twoScales && h("span", {}, "The time scale changes at now"));
}

/** @param {Estimate} estimate */
export function lagChart(estimate) {
  const { history } = estimate;
  const [oldest, newest] = [history.at(0), history.at(-1)];
  if (!oldest || !newest || oldest === newest) return h("p", { class: "no-chart" }, "Too little history for a chart.");
  /** @type {Point[]} */
  const points = history.map(({ time, lag }) => [(Date.parse(time) - Date.parse(newest.time)) / 1000, Number(lag)]);
  const curve = curveOf(estimate);
  const scale = scaleOf(points, curve);
  const drawn = picture(`Total lag went from ${count(oldest.lag)} to ${count(newest.lag)} in ${duration(scale.past)}`,
    svg("path", { class: "grid", d: `M0 0H100M0 50H100M0 100H100M${scale.now * 100} 0V100` }),
    svg("polygon", { class: "area", points: scale.path([[-scale.past, 0], ...points, [0, 0]]) }),
    ...curveShapes(curve, scale.path),
    svg("polyline", { class: "seen", points: scale.path(points) }));
  return h("figure", {}, h("div", { class: "plot" }, drawn, ...axisLabels(scale, estimate)), legend(estimate, curve, scale.twoScales));
}
