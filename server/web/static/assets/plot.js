// What the charts share: scales, lines that break where a figure is unknown, and the projected curve.

import { h, svg } from "./dom.js";

/** @import { Estimate } from "./types.js" */
/** @typedef {[time: number, value: number]} Point */
/** @typedef {(corners: Point[]) => string} Path Gives an SVG shape its points. */
/** @typedef {{line: Point[], band: Point[]}} Curve Its times are seconds from now. */

/** A round number, at least this large, whose half is whole. @param {number} value */
export function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return magnitude * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * magnitude >= value) ?? 10);
}

/** @param {(time: number) => number} x From 0 to 1. @param {number} top @returns {Path} */
export const pathOn = (x, top) => (corners) => corners.map(([time, value]) => `${(x(time) * 100).toFixed(2)},${(100 - (value / top) * 100).toFixed(2)}`).join(" ");

/** @param {string} meaning @param {SVGElement[]} shapes */
export const picture = (meaning, ...shapes) => svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": meaning }, ...shapes);

/** @param {string} kind @param {string} text */
export const key = (kind, text) => h("span", { class: `key ${kind}` }, text);

/**
 * Splits a series into runs of known points, and the gaps between them.
 * @param {[time: number, value: number | undefined][]} series
 */
export function stretches(series) {
  /** @type {{runs: Point[][], gaps: {from: number, to: number}[]}} */
  const { runs, gaps } = { runs: [], gaps: [] };
  for (const [i, [time, value]] of series.entries()) {
    const [before, valueBefore] = series[i - 1] ?? [time, undefined];
    if (value !== undefined && valueBefore !== undefined) {
      runs.at(-1)?.push([time, value]);
      continue;
    }
    // A run starts with its point twice, so that a lone one shows as a dot.
    if (value !== undefined) runs.push([[time, value], [time, value]]);
    const gap = gaps.at(-1);
    if (gap && valueBefore === undefined) gap.to = time;
    else if (i > 0 || value === undefined) gaps.push({ from: before, to: time });
  }
  return { runs, gaps };
}

/**
 * The API's own projection, or else the straight lines that its catch-up times imply.
 * @param {Estimate} estimate @returns {Curve | undefined}
 */
export function curveOf(estimate) {
  const now = estimate.history.at(-1);
  if (!now) return undefined;
  const start = Number(now.lag);
  if (estimate.projection.length === 0) return straightLines(estimate, start);
  const ahead = estimate.projection.map((point) => ({ ...point, seconds: Math.max(0, (Date.parse(point.time) - Date.parse(now.time)) / 1000) }));
  const ranged = ahead.filter(({ low, high }) => low !== undefined && high !== undefined);
  /** @param {typeof ahead} points @param {"lag" | "low" | "high"} field @returns {Point[]} */
  const edge = (points, field) => [[0, start], ...points.map((point) => /** @type {Point} */ ([point.seconds, Number(point[field])]))];
  return { line: edge(ahead, "lag"), band: ranged.length > 0 ? [...edge(ranged, "low"), ...edge(ranged, "high").toReversed()] : [] };
}

/** @param {Estimate} estimate @param {number} lag @returns {Curve | undefined} */
function straightLines({ etaSeconds: eta, etaLowSeconds: low, etaHighSeconds: high }, lag) {
  if (!eta) return undefined;
  const reach = Math.min(high ?? Infinity, eta * 2);
  const leftAtReach = high === undefined ? lag : lag * (1 - reach / high);
  return { line: [[0, lag], [eta, 0]], band: [[0, lag], [low ?? eta, 0], [reach, 0], [reach, leftAtReach]] };
}

/** How far ahead a curve reaches, and how high. @param {Curve | undefined} curve */
export function reachOf(curve) {
  const corners = curve ? [...curve.line, ...curve.band] : [];
  return { seconds: Math.max(0, ...corners.map(([time]) => time)), lag: Math.max(0, ...corners.map(([, lag]) => lag)) };
}

/** The part of a curve up to this many seconds ahead. @param {Curve} curve @param {number} end @returns {Curve} */
export function cutAt({ line, band }, end) {
  const cut = (/** @type {Point[]} */ corners) => corners.flatMap(([time, lag], i) => {
    const [before, lagBefore] = corners[i - 1] ?? [time, lag];
    /** @type {Point[]} */
    const kept = before > end === time > end ? [] : [[end, lagBefore + ((lag - lagBefore) * (end - before)) / (time - before)]];
    if (time <= end) kept.push([time, lag]);
    return kept;
  });
  return { line: cut(line), band: cut(band) };
}

/** @param {Curve | undefined} curve @param {Path} path */
export function curveShapes(curve, path) {
  return curve ? [svg("polygon", { class: "band", points: path(curve.band) }), svg("polyline", { class: "projected", points: path(curve.line) })] : [];
}
