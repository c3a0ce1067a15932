// What happened to a group: numbered marks for the chart, and the list that explains them.

import { dayAndTime, secondsOf } from "./clock.js";
import { h, place } from "./dom.js";
import { count } from "./format.js";
import { disclosure } from "./parts.js";

/** @import { History, HistoryEvent } from "./types.js" */
/** @typedef {HistoryEvent & {mark?: number, left?: number}} MarkedEvent */

const MOST_MARKED = 9;
// Events within this share of the chart's width have one mark.
const APART = 0.03;

/**
 * Marks the newest, and changes of members last, since a restless group has hundreds.
 * @param {HistoryEvent[]} events @param {(time: number) => number} x @returns {MarkedEvent[]}
 */
export function marked(events, x) {
  const weight = (/** @type {HistoryEvent} */ event) => Number(event.kind !== "EVENT_KIND_MEMBERS_CHANGED");
  const chosen = events.toSorted((a, b) => weight(a) - weight(b)).slice(-MOST_MARKED);
  let last = { mark: 0, left: -1 };
  return events.filter((event) => chosen.includes(event)).map((event) => {
    const left = Math.min(Math.max(x(secondsOf(event.time)), 0), 1);
    if (left - last.left >= APART) last = { mark: last.mark + 1, left };
    return { ...event, ...last };
  });
}

/** @param {MarkedEvent[]} events */
export function eventMarks(events) {
  const marks = new Map(events.map(({ mark, left }) => [mark, left ?? 0]));
  return [...marks].map(([mark, left]) => place(h("div", { class: "event", "aria-hidden": "true" }, h("b", { class: "mark" }, String(mark))), { left }));
}

/** @param {MarkedEvent} event */
function line({ mark, time, summary }) {
  return h("li", {}, mark !== undefined && h("b", { class: "mark" }, String(mark)), h("time", { datetime: time }, dayAndTime(secondsOf(time))), h("span", {}, summary));
}

/** @param {History} history @param {MarkedEvent[]} shown */
export function eventList({ events, sources }, shown) {
  if (events.length === 0) {
    return [!sources.includes("HISTORY_SOURCE_COMMIT_LOG") && h("p", { class: "muted" }, "Events are unknown, because they come from the commit log.")];
  }
  return [
    h("ul", { class: "events", "aria-label": "Events" }, ...shown.map(line)),
    events.length > shown.length && disclosure("events", `All ${count(events.length)} events`, h("ul", { class: "events" }, ...events.map(line))),
  ];
}
