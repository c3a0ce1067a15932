// Asks how the group would fare with other consumers, at another rate or after a pause, or what a target would take.

import { h } from "./dom.js";
import { Feed } from "./feed.js";
import { inWordsOf, kinds, LinkedForm } from "./form.js";
import { duration } from "./format.js";
import { card } from "./parts.js";
import { fill } from "./patch.js";
import { getWatched } from "./stall-after.js";

/** @import { Status } from "./status.js" */
/** @import { Estimate } from "./types.js" */

const fields = [
  { name: "consumers", title: "Consumers", kind: kinds.count },
  { name: "consume_rate", title: "Records a second", kind: kinds.rate },
  { name: "pause", title: "Pause for", kind: kinds.span, example: "4h" },
  { name: "target", title: "Caught up within", kind: kinds.span, example: "10m" },
];

/** @param {Estimate} estimate */
function draw({ summary, whatIf }) {
  const [low, high] = [whatIf?.etaLowSeconds, whatIf?.etaHighSeconds];
  return [
    h("p", { class: "notice info" }, whatIf?.summary ?? summary),
    low !== undefined && h("p", { class: "muted" }, `Range: ${duration(low)} to ${high === undefined ? "never" : duration(high)}`),
  ];
}

/** @param {Record<string, string>} subject @param {Status} status */
export function whatIfCard(subject, status) {
  const feed = new Feed(status);
  const answer = h("div", { class: "answer" });
  const clear = () => {
    feed.stop();
    fill(answer);
  };
  const form = new LinkedForm(fields, "Estimate", { submit: ask, edit: clear });

  function ask() {
    clear();
    if (form.isEdited) return;
    if (form.isBlank) return fill(answer, h("p", { class: "muted" }, "Give any of these. Each consumer is taken to be as fast as those measured."));
    const question = form.read();
    if (!question) return;
    feed.follow({
      watches: true,
      regions: [answer],
      load: (run) => getWatched("catch-up", { ...subject, ...question.parameters }, run).catch(inWordsOf(fields)),
      show: (estimate) => fill(answer, h("p", { class: "muted given" }, question.given), ...draw(estimate)),
    });
  }

  ask();
  return { element: card("What if", [feed.age], form.element, feed.problem, answer), ask };
}
