// The top of a group's view: its totals, alerts and warnings.

import { h } from "./dom.js";
import { atMost, count, duration, label, totalLag, UNKNOWN } from "./format.js";
import { stat, warningList } from "./parts.js";

/** @import { Alert, GroupLag } from "./types.js" */

/** @param {Alert} alert */
function alertLine({ topic, maxPending, maxTimeLagSeconds, firing }) {
  const limits = [
    maxPending !== undefined && `${count(maxPending)} pending`,
    maxTimeLagSeconds !== undefined && `${duration(maxTimeLagSeconds)} of time lag`,
  ].filter(Boolean).join(" or ");
  const [tone, state] = firing === undefined ? ["plain", "Alert unknown"] : firing ? ["bad", "Alert firing"] : ["good", "Alert clear"];
  return h("li", {}, h("span", { class: `badge ${tone}` }, state), ` Threshold: ${limits}, on ${topic || "all topics"}`);
}

/** @param {GroupLag} lag @param {boolean} cutShort Some partitions may be missing from its list. */
export function summary(lag, cutShort) {
  const pendingExact = !cutShort && lag.partitions.every((partition) => partition.pendingExact || partition.pending === undefined);
  const ageExact = lag.partitions.some((partition) => partition.timeLagExact && partition.timeLagSeconds === lag.maxTimeLagSeconds);
  return [
    h("p", { class: "lede" }, lag.summary),
    h("dl", { class: "stats card" },
      stat("Total lag", totalLag(lag)),
      stat("Records to read", atMost(count(lag.totalPending), pendingExact)),
      stat("Oldest unread", atMost(duration(lag.maxTimeLagSeconds), ageExact)),
      stat("Members", count(lag.memberCount)),
      stat("Protocol", lag.protocol.endsWith("_UNSPECIFIED") ? UNKNOWN : label(lag.protocol)),
      stat("Coordinator", lag.coordinatorId === undefined ? UNKNOWN : `Broker ${lag.coordinatorId}`)),
    lag.alerts.length > 0 && h("ul", { class: "alerts", "aria-label": "Alerts" }, ...lag.alerts.map(alertLine)),
    warningList(lag.warnings),
  ];
}
