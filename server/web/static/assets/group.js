// One group. Lag, its history, the forecast and the findings are separate calls, so the slow ones hold nothing up.

import { watchLag } from "./api.js";
import { fill, h } from "./dom.js";
import { Feed } from "./feed.js";
import { findingsCard } from "./findings.js";
import { forecastCard } from "./forecast.js";
import { historyCard } from "./history.js";
import { setting } from "./link.js";
import { membersCard } from "./members.js";
import { isCutShort, partitionLimit, partitionsCard } from "./partitions.js";
import { badge } from "./parts.js";
import { summary } from "./summary.js";
import { whatIfCard } from "./what-if.js";

/** @param {AbortSignal} signal */
export function groupView(signal) {
  const subject = { cluster: setting("cluster"), group: setting("group") };
  const watched = { ...subject, stall_after: setting("stall_after") };
  const feed = new Feed(signal);
  const state = h("span");
  const overview = h("section", { class: "overview", "aria-label": "Summary" });
  const history = historyCard(subject, signal);
  const members = membersCard();
  const partitions = partitionsCard(follow);

  function follow() {
    feed.follow({
      regions: [state, overview, partitions.element, members.element],
      load: (run) => watchLag({ ...subject, limit: String(partitionLimit()) }, run),
      show(lag) {
        fill(state, badge(lag.state));
        fill(overview, ...summary(lag, isCutShort(lag)));
        partitions.show(lag);
        members.show(lag);
      },
    });
  }

  follow();
  return [
    h("div", { class: "heading" }, h("h1", { class: "name" }, subject.group), state, feed.age),
    feed.problem, overview,
    h("div", { class: "columns" }, forecastCard(watched, history.project, signal), h("div", { class: "stack" }, findingsCard(watched, signal), whatIfCard(watched, signal))),
    history.element, partitions.element, members.element,
  ];
}
