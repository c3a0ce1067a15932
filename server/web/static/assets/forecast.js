// When the group will catch up.

import { lagChart } from "./chart.js";
import { h } from "./dom.js";
import { rate, when } from "./format.js";
import { stat } from "./parts.js";
import { getWatched } from "./stall-after.js";
import { watchCard } from "./watch.js";

/** @import { Status } from "./status.js" */
/** @import { Estimate } from "./types.js" */

/** @param {{outcome: string, etaSeconds?: number}} answer */
export function catchUpTime({ outcome, etaSeconds }) {
  if (outcome === "OUTCOME_CAUGHT_UP") return "now";
  if (outcome === "OUTCOME_NEVER") return "never";
  return outcome === "OUTCOME_STALLED" ? "stalled" : when(etaSeconds);
}

/** @param {Estimate} estimate */
function draw(estimate) {
  const { capacity, consumeRate, etaAtPresentRateSeconds } = estimate;
  const shaped = estimate.traffic === "TRAFFIC_MODEL_DAILY_SHAPE";
  // While the group works at its capacity, the rate has said it.
  const spare = capacity !== undefined && Math.abs(capacity - (consumeRate ?? 0)) > 0.05 * capacity;
  return [
    h("p", {}, estimate.summary),
    shaped && h("p", { class: "muted" }, "Traffic is taken to follow its daily shape."),
    lagChart(estimate),
    h("dl", { class: "stats small" },
      stat("Caught up", catchUpTime(estimate)),
      shaped && etaAtPresentRateSeconds !== undefined && stat("At this rate", when(etaAtPresentRateSeconds)),
      stat("Arriving", rate(estimate.produceRate)),
      stat("Consumed", rate(consumeRate)),
      spare && stat("Capacity", rate(capacity)),
      estimate.secondsUntilLoss !== undefined && stat("Records expire", when(estimate.secondsUntilLoss))),
  ];
}

/** @param {Record<string, string>} subject @param {(estimate: Estimate | undefined) => void} share @param {Status} status */
export function forecastCard(subject, share, status) {
  return watchCard({ title: "Catch-up", load: (run) => getWatched("catch-up", subject, run), verdict: (estimate) => estimate.outcome, draw, share }, status);
}
