// One group. Lag, its history, the forecast and the findings are separate calls, so the slow ones hold nothing up.

import { watchLag } from "./api.js";
import { h } from "./dom.js";
import { Feed } from "./feed.js";
import { findingsCard } from "./findings.js";
import { forecastCard } from "./forecast.js";
import { historyCard } from "./history.js";
import { isEmbedded, linkTo, setting } from "./link.js";
import { membersCard } from "./members.js";
import { isCutShort, partitionLimit, partitionsCard } from "./partitions.js";
import { badge } from "./parts.js";
import { fill } from "./patch.js";
import { stallAfterControl } from "./stall-after.js";
import { summary } from "./summary.js";
import { whatIfCard } from "./what-if.js";

/** @import { Status } from "./status.js" */

/** @param {Status} status */
export function groupView(status) {
  const subject = { cluster: setting("cluster"), group: setting("group") };
  const feed = new Feed(status);
  const state = h("span");
  const overview = h("section", { class: "overview", "aria-label": "Summary" });
  const history = historyCard(subject, status);
  const findings = findingsCard(subject, status);
  const forecast = forecastCard(subject, history.project, status);
  const whatIf = whatIfCard(subject, status);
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
  findings.element.append(stallAfterControl(() => [findings, forecast, whatIf].forEach(({ ask }) => ask())));
  const fullPage = isEmbedded() && h("a", { href: linkTo(subject), target: "_blank" }, "Open in lagquery");
  return [
    h("div", { class: "heading" }, h("h1", { class: "name" }, subject.group), state, fullPage, feed.age),
    feed.problem, overview,
    h("div", { class: "columns" }, forecast.element, h("div", { class: "stack" }, findings.element, whatIf.element)),
    history.element, partitions.element, members.element,
  ];
}
