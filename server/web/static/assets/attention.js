// What the list says of why a group needs a look, and the order that follows from it.

import { h } from "./dom.js";
import { atMost, count, duration, label, UNKNOWN, worstFirst } from "./format.js";
import { badge, figure, toneOf } from "./parts.js";

/** @import { GroupLag } from "./types.js" */

const CONCERNS = [
  "RECORDS_LOST", "COMMIT_BEYOND_END", "ALERT_FIRING", "NOT_MOVING", "NO_MEMBERS", "FALLING_BEHIND", "OLD_RECORDS", "UNKNOWN", "BEHIND", "CATCHING_UP", "NONE",
].map((name) => `CONCERN_${name}`);
const [DOUBT, CALM] = [CONCERNS.indexOf("CONCERN_UNKNOWN"), CONCERNS.indexOf("CONCERN_NONE")];

/** @type {Record<string, string>} */
const ARROWS = { TREND_GROWING: "↗ ", TREND_SHRINKING: "↘ " };

/** @param {GroupLag} group */
function rank({ attention }) {
  const found = CONCERNS.indexOf(attention?.concern ?? "");
  return found < 0 ? DOUBT : found;
}

/** Groups with no concern keep their order, since their ages would shuffle them at every refresh. @param {GroupLag} a @param {GroupLag} b */
export function neediestFirst(a, b) {
  return rank(a) - rank(b) || (rank(a) === CALM ? 0 : worstFirst(a.attention?.oldestUnreadSeconds, b.attention?.oldestUnreadSeconds));
}

/** @param {GroupLag[]} groups */
export function concernTally(groups) {
  const needy = groups.filter(({ attention }) => ["bad", "warn"].includes(toneOf(attention?.concern ?? ""))).length;
  const unknown = groups.filter((group) => rank(group) === DOUBT).length;
  return [needy > 0 && `${count(needy)} to look at`, unknown > 0 && `${count(unknown)} ${UNKNOWN}`].filter((part) => part !== false);
}

/** @param {GroupLag} group */
export function concernCell(group) {
  const { concern = "CONCERN_UNKNOWN", summary = "" } = group.attention ?? {};
  return rank(group) === CALM ? h("span", { class: "muted", title: summary }, label(concern)) : h("div", {}, badge(concern), h("small", {}, summary));
}

/** Where no record was read, offsets still bound the age. @param {GroupLag} group */
export function ageCell({ attention, maxTimeLagSeconds }) {
  return figure(atMost(duration(attention?.oldestUnreadSeconds), maxTimeLagSeconds !== undefined));
}

/** @param {GroupLag} group */
export function trendCell({ attention }) {
  const trend = attention?.trend ?? "TREND_UNKNOWN";
  if (trend !== "TREND_UNKNOWN") return (ARROWS[trend] ?? "") + label(trend);
  return h("span", { title: "A trend shows once the list has been open for a few of the group's commits." }, figure(UNKNOWN));
}
