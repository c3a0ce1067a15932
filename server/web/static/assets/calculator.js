// Catch-up time from figures that the user types. The server does the arithmetic.

import { get } from "./api.js";
import { durationInput, linkedForm, valuesOf } from "./controls.js";
import { fill, h } from "./dom.js";
import { catchUpTime } from "./forecast.js";
import { count, duration, percent, rate, when } from "./format.js";
import { badge, card, stat } from "./parts.js";

/** @import { Calculation } from "./types.js" */

const rateInput = { type: "number", min: 0, step: "any", required: true };

const fields = [
  { name: "backlog", title: "Records waiting", input: { type: "number", min: 0, required: true } },
  { name: "produce_rate", title: "Arriving, per second", input: rateInput },
  { name: "consume_rate", title: "Consumed by the group, per second", input: rateInput },
  { name: "consumers", title: "Consumers (optional)", input: { type: "number", min: 1 } },
  { name: "partitions", title: "Partitions (optional)", input: { type: "number", min: 1 } },
  { name: "retention", title: "Retention (optional)", input: { ...durationInput, placeholder: "7d" } },
  { name: "target", title: "Caught up within (optional)", input: { ...durationInput, placeholder: "10m" } },
];

/** @param {Calculation} result */
function draw(result) {
  /** @param {string} name @param {number | undefined} value @param {(value: number) => string} format */
  const ifGiven = (name, value, format) => value !== undefined && stat(name, format(value));
  return card("Result", [badge(result.outcome)],
    h("p", {}, result.summary),
    h("dl", { class: "stats" },
      stat("Caught up", catchUpTime(result)),
      stat(result.surplusRate < 0 ? "Deficit" : "Surplus", rate(Math.abs(result.surplusRate))),
      ifGiven("Room for more traffic", result.margin, percent),
      ifGiven("Oldest unread", result.delaySeconds, duration),
      ifGiven("Idle consumers", result.idleConsumers, count),
      ifGiven("Records expire", result.secondsUntilLoss, when),
      ifGiven("Rate for the target", result.requiredConsumeRate, rate),
      ifGiven("Consumers for the target", result.consumersNeeded, count)));
}

/** @param {AbortSignal} signal */
export function calculatorView(signal) {
  const output = h("div", { "aria-live": "polite" });
  let run = new AbortController();
  const calculate = async () => {
    run.abort();
    run = new AbortController();
    const wanted = AbortSignal.any([signal, run.signal]);
    fill(output);
    try {
      fill(output, draw(await get("calculator", valuesOf(fields), wanted)));
    } catch (error) {
      if (!wanted.aborted) fill(output, h("p", { class: "notice bad" }, error instanceof Error ? error.message : String(error)));
    }
  };
  if (valuesOf(fields).backlog) void calculate();
  return [
    h("div", { class: "heading" }, h("h1", {}, "Catch-up calculator")),
    h("p", { class: "lede" }, "For a load that is spread evenly over partitions and consumers. It does not ask Kafka."),
    h("div", { class: "card calculator" }, linkedForm(fields, "Calculate", calculate)),
    output,
  ];
}
