// Turns the API's figures into words. Every function takes an absent figure, and calls it unknown.

/** @import { Int64 } from "./types.js" */

export const UNKNOWN = "unknown";

const whole = new Intl.NumberFormat("en-US");
const decimal = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1, maximumSignificantDigits: 2, roundingPriority: "morePrecision" });
const fine = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3, maximumSignificantDigits: 3, roundingPriority: "morePrecision" });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });

/** @param {Int64 | number | undefined} value */
export const count = (value) => (value === undefined ? UNKNOWN : whole.format(BigInt(value)));

/** @param {number | undefined} value */
export const amount = (value) => (value === undefined ? UNKNOWN : decimal.format(value));

/** For repeating a figure that was typed. @param {number} value */
export const precise = (value) => fine.format(value);

/** @param {number} value */
export const compact = (value) => short.format(value);

/** @param {number | undefined} perSecond */
export const rate = (perSecond) => (perSecond === undefined ? UNKNOWN : `${amount(perSecond)}/s`);

/** @param {number | undefined} seconds */
export function duration(seconds) {
  if (seconds === undefined) return UNKNOWN;
  if (seconds > 0 && seconds < 1) return "<1s";
  const total = Math.round(seconds);
  const parts = [
    { size: Math.floor(total / 86400), unit: "d" },
    { size: Math.floor(total / 3600) % 24, unit: "h" },
    { size: Math.floor(total / 60) % 60, unit: "m" },
    { size: total % 60, unit: "s" },
  ];
  const first = parts.findIndex((part) => part.size > 0);
  if (first < 0) return "0s";
  return parts.slice(first, first + 2).filter((part) => part.size > 0).map((part) => count(part.size) + part.unit).join(" ");
}

/** @param {number | undefined} seconds From now. */
export function when(seconds) {
  if (seconds === undefined) return UNKNOWN;
  return seconds === 0 ? "now" : `in ${duration(seconds)}`;
}

/** @param {number | undefined} fraction */
export const percent = (fraction) => (fraction === undefined ? UNKNOWN : `${amount(fraction * 100)}%`);

/** Marks a figure that is only an upper bound. @param {string} text @param {boolean} exact */
export const atMost = (text, exact) => (exact || text === UNKNOWN || text === "0" || text === "0s" ? text : `≤ ${text}`);

/** A group's lag, which is a lower bound while some partitions are unknown. @param {{totalLag?: Int64, knownLag: Int64}} group */
export function totalLag({ totalLag: total, knownLag }) {
  return total === undefined && Number(knownLag) > 0 ? `≥ ${count(knownLag)}` : count(total);
}

/** CAUSE_HOT_PARTITION becomes "Hot partition". @param {string} value */
export function label(value) {
  const words = value.replace(/^(GROUP_|PARTITION_)?[A-Z]+_/, "").replaceAll("_", " ").toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** @param {{topic: string, partition: number}} where */
export const partitionName = ({ topic, partition }) => `${topic}/${partition}`;

/** Ends a list that leaves some out. @param {number} rest */
export const more = (rest) => (rest > 0 ? ` and ${count(rest)} more` : "");

/** @param {string[]} names @param {number} most */
export const some = (names, most) => names.slice(0, most).join(", ") + more(names.length - most);

/** Sorts the unknown first, then the largest. @param {Int64 | number | undefined} a @param {Int64 | number | undefined} b */
export function worstFirst(a, b) {
  if (a === undefined || b === undefined) return Number(b === undefined) - Number(a === undefined);
  return Number(b) - Number(a);
}
