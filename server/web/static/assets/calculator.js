// Catch-up time from figures that the user types. The server does the arithmetic.

import { get } from "./api.js";
import { h } from "./dom.js";
import { catchUpTime } from "./forecast.js";
import { inWordsOf, kinds, LinkedForm } from "./form.js";
import { count, duration, percent, rate, when } from "./format.js";
import { badge, card, stat } from "./parts.js";
import { fill } from "./patch.js";

/** @import { Status } from "./status.js" */
/** @import { Calculation } from "./types.js" */

const fields = [
  { name: "backlog", title: "Records waiting", kind: kinds.count, example: "1.2M", required: true },
  { name: "produce_rate", title: "Arriving (per second)", kind: kinds.rate, example: "30k/min", required: true },
  { name: "consume_rate", title: "Consumed by the group (per second)", kind: kinds.rate, example: "800/s", required: true },
  { name: "consumers", title: "Consumers (optional)", kind: kinds.count },
  { name: "partitions", title: "Partitions (optional)", kind: kinds.count },
  { name: "retention", title: "Retention (optional)", kind: kinds.span, example: "7d" },
  { name: "target", title: "Caught up within (optional)", kind: kinds.span, example: "10m" },
];

/** @param {Calculation} result @param {string} given */
function draw(result, given) {
  /** @param {string} name @param {number | undefined} value @param {(value: number) => string} format */
  const ifGiven = (name, value, format) => value !== undefined && stat(name, format(value));
  return card("Result", [badge(result.outcome)],
    h("p", { class: "muted given" }, given),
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

/** @param {Status} status */
export function calculatorView({ signal }) {
  const output = h("div", { "aria-live": "polite" });
  let run = new AbortController();
  const clear = () => {
    run.abort();
    fill(output);
  };
  const form = new LinkedForm(fields, "Calculate", { submit: calculate, edit: clear });

  async function calculate() {
    clear();
    const question = form.read();
    if (!question) return;
    run = new AbortController();
    const wanted = AbortSignal.any([signal, run.signal]);
    try {
      fill(output, draw(await get("calculator", question.parameters, wanted).catch(inWordsOf(fields)), question.given));
    } catch (error) {
      if (!wanted.aborted) fill(output, h("p", { class: "notice bad" }, error instanceof Error ? error.message : String(error)));
    }
  }

  if (!form.isBlank) void calculate();
  return [
    h("div", { class: "heading" }, h("h1", {}, "Catch-up calculator")),
    h("p", { class: "lede" }, "For a load that is spread evenly over partitions and consumers. It does not ask Kafka."),
    h("div", { class: "card calculator" }, form.element),
    output,
  ];
}
