// Small pieces that every view uses.

import { h, place } from "./dom.js";
import { count, label, UNKNOWN } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Warning } from "./types.js" */

const WARNINGS_SHOWN = 3;

// STABLE gets no colour: a stable group can be far behind.
const tones = {
  good: /_(HEALTHY|CAUGHT_UP)$/,
  info: /_(CATCHING_UP|RECOVERING|INFO)$/,
  warn: /_(REBALANCING|BEHIND|NEVER|WARNING|NO_COMMIT|NOT_MOVING|NO_MEMBERS|OLD_RECORDS)$/,
  bad: /_(STALLED|CRITICAL|EXPIRED|BEYOND_END|UNAVAILABLE|DENIED|RECORDS_LOST|ALERT_FIRING)$/,
};

/** @param {string} value An enum's value. */
export const toneOf = (value) => Object.entries(tones).find(([, values]) => values.test(value))?.[0] ?? "plain";

/** @param {string} value An enum's value. */
export const badge = (value) => h("span", { class: `badge ${toneOf(value)}` }, label(value));

/** @param {string} text */
export const figure = (text) => h("span", { class: text === UNKNOWN && "unknown" }, text);

/** @param {string} name @param {string} value */
export const stat = (name, value) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, figure(value)));

/** @param {string} title @param {Child[]} beside @param {Child[]} content */
export function card(title, beside, ...content) {
  return h("section", { class: "card", "aria-label": title }, h("div", { class: "heading" }, h("h2", {}, title), ...beside), ...content);
}

/** A bar that is pale up to one fraction of its track, and solid up to another. @param {number} from @param {number} to @param {string} meaning */
export function bar(from, to, meaning) {
  const filled = to > 0 && place(h("span"), { width: to, "--solid": 1 - from / to });
  return h("div", { class: "bar", role: "img", "aria-label": meaning, title: meaning }, filled);
}

/** Takes a bar's place, since an empty one would read as no lag. */
export const unknownBar = () => h("div", { class: "bar-unknown", role: "img", "aria-label": UNKNOWN }, UNKNOWN);

/** @param {string} key @param {string} summary @param {Child[]} content */
export function disclosure(key, summary, ...content) {
  return h("details", { "data-key": key }, h("summary", {}, summary), ...content);
}

/** @param {Warning[]} warnings */
export function warningList(warnings) {
  const notices = warnings.map(({ code, message }) => h("p", { class: "notice warn", title: code }, message));
  const rest = notices.splice(WARNINGS_SHOWN);
  return h("div", {}, ...notices, rest.length > 0 && disclosure("warnings", `${count(rest.length)} more`, ...rest));
}
