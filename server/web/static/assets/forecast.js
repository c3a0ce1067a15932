// When the group will catch up.

import { get } from "./api.js";
import { lagChart } from "./chart.js";
import { h } from "./dom.js";
import { rate, when } from "./format.js";
import { stat } from "./parts.js";
import { watchCard } from "./watch.js";

/** @import { Estimate } from "./types.js" */

/** @param {{outcome: string, etaSeconds?: number}} answer */
export function catchUpTime({ outcome, etaSeconds }) {
  if (outcome === "OUTCOME_CAUGHT_UP") return "now";
  if (outcome === "OUTCOME_NEVER") return "never";
  return outcome === "OUTCOME_STALLED" ? "stalled" : when(etaSeconds);
}

/** @param {Estimate} estimate */
function draw(estimate) {
  return [
    h("p", {}, estimate.summary),
    lagChart(estimate),
    h("dl", { class: "stats small" },
      stat("Caught up", catchUpTime(estimate)),
      stat("Arriving", rate(estimate.produceRate)),
      stat("Consumed", rate(estimate.consumeRate)),
      estimate.secondsUntilLoss !== undefined && stat("Records expire", when(estimate.secondsUntilLoss))),
  ];
}

/** @param {Record<string, string>} subject @param {AbortSignal} signal */
export function forecastCard(subject, signal) {
  return watchCard({ title: "Catch-up", load: (run) => get("catch-up", subject, run), verdict: (estimate) => estimate.outcome, draw }, signal);
}
