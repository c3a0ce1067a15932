// Asks how the group would fare with other consumers, at another rate or after a pause, or what a target would take.

import { get } from "./api.js";
import { durationInput, linkedForm, valuesOf } from "./controls.js";
import { fill, h } from "./dom.js";
import { Feed } from "./feed.js";
import { duration } from "./format.js";
import { card } from "./parts.js";

/** @import { Estimate } from "./types.js" */

const fields = [
  { name: "consumers", title: "Consumers", input: { type: "number", min: 1 } },
  { name: "consume_rate", title: "Records a second", input: { type: "number", min: 0, step: "any" } },
  { name: "pause", title: "Pause for", input: { ...durationInput, placeholder: "4h" } },
  { name: "target", title: "Caught up within", input: { ...durationInput, placeholder: "10m" } },
];

/** @param {Estimate} estimate */
function draw({ summary, whatIf }) {
  const [low, high] = [whatIf?.etaLowSeconds, whatIf?.etaHighSeconds];
  return [
    h("p", { class: "notice info" }, whatIf?.summary ?? summary),
    low !== undefined && h("p", { class: "muted" }, `Range: ${duration(low)} to ${high === undefined ? "never" : duration(high)}`),
  ];
}

/** @param {Record<string, string>} subject @param {AbortSignal} signal */
export function whatIfCard(subject, signal) {
  const feed = new Feed(signal);
  const answer = h("div", { class: "answer" });
  const ask = () => {
    const question = valuesOf(fields);
    if (!Object.values(question).some(Boolean)) {
      feed.stop();
      delete answer.dataset.state;
      fill(answer, h("p", { class: "muted" }, "Give any of these. Each consumer is taken to be as fast as those measured."));
      return;
    }
    fill(answer);
    feed.follow({
      watches: true,
      regions: [answer],
      load: (run) => get("catch-up", { ...subject, ...question }, run),
      show: (estimate) => fill(answer, ...draw(estimate)),
    });
  };
  ask();
  return card("What if", [feed.age], linkedForm(fields, "Estimate", ask), feed.problem, answer);
}
