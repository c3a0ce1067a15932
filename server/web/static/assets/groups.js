// The list of groups, with those that need a look first.

import { allGroups } from "./api.js";
import { ageCell, concernCell, concernTally, neediestFirst, trendCell } from "./attention.js";
import { h } from "./dom.js";
import { Feed, REFRESH_SECONDS } from "./feed.js";
import { count, more, totalLag } from "./format.js";
import { linkTo, setting } from "./link.js";
import { badge, bar, figure, unknownBar, warningList } from "./parts.js";
import { fill } from "./patch.js";
import { refocus } from "./places.js";
import { searchControls, searchFor } from "./search.js";
import { PagedTable } from "./table.js";
import { toggle } from "./toggle.js";

/** @import { Status } from "./status.js" */
/** @import { GroupLag } from "./types.js" */

const TOPICS_SHOWN = 3;

/** A longer list is read less often, so that an open page asks Kafka about 100 groups a second at most. @param {number} groups */
const refreshSeconds = (groups) => REFRESH_SECONDS * Math.max(1, Math.ceil(groups / 500));

/** @param {GroupLag} group */
const topicsOf = (group) => group.topics.map(({ topic }) => topic);

/** @param {GroupLag} group */
function nameCell(group) {
  const search = searchFor("search");
  const topics = search.ranked(topicsOf(group));
  return h("div", {},
    h("a", { class: "name", href: linkTo({ cluster: group.cluster, group: group.group }) }, group.group),
    group.alerts.some((alert) => alert.firing) && group.attention?.concern !== "CONCERN_ALERT_FIRING" && h("span", { class: "badge bad" }, "Alert"),
    h("small", {}, ...topics.slice(0, TOPICS_SHOWN).flatMap((topic, i) => [i > 0 && ", ", search.marked(topic)]), more(topics.length - TOPICS_SHOWN)));
}

/** The scale is logarithmic, or one large backlog would flatten every other. @param {GroupLag} group @param {number} largest */
function rangeCell({ minLag, maxLag, totalLag: total }, largest) {
  if (minLag === undefined || maxLag === undefined || (total === undefined && maxLag === "0")) return unknownBar();
  const position = (/** @type {string} */ lag) => Math.log1p(Number(lag)) / Math.log1p(largest);
  const range = minLag === maxLag ? count(maxLag) : `${count(minLag)} – ${count(maxLag)}`;
  const words = total === undefined ? `${range}, some unknown` : range;
  return h("div", { class: "range" }, bar(position(minLag), position(maxLag), words), h("small", { "aria-hidden": "true" }, words));
}

/** @param {() => number} largest @returns {PagedTable<GroupLag>} */
function groupTable(largest) {
  return new PagedTable([
    { title: "Group", kind: "lead", cell: nameCell },
    { title: "Concern", kind: "concern", cell: concernCell },
    { title: "Oldest unread", kind: "number strong", cell: ageCell },
    { title: "Total lag", kind: "number strong", cell: (group) => figure(totalLag(group)) },
    { title: "Trend", kind: "trend", cell: trendCell },
    { title: "State", kind: "state", cell: (group) => badge(group.state) },
    { title: "Members", kind: "number", cell: (group) => figure(count(group.memberCount)) },
    { title: "Lag per partition", kind: "graphic spread", cell: (group) => rangeCell(group, largest()) },
  ], { name: "page", keyOf: ({ group }) => group, whenEmpty: "No group matches." });
}

/** @param {Status} status */
export function groupsView(status) {
  /** @type {GroupLag[] | undefined} */
  let groups;
  let largest = 1;
  const feed = new Feed(status);
  const table = groupTable(() => largest);
  const warnings = h("div");
  const tally = h("span", { class: "muted" });
  const everySeconds = () => refreshSeconds(groups?.length ?? 0);

  const draw = () => {
    if (!groups) return;
    const search = searchFor("search");
    const rows = groups.filter((group) => search.keeps([group.group, ...topicsOf(group)]));
    if (!setting("by_name")) rows.sort(neediestFirst);
    fill(tally, [rows.length === groups.length ? count(rows.length) : `${count(rows.length)} of ${count(groups.length)}`, ...concernTally(rows)].join(" · "));
    table.show(rows);
  };
  const follow = () => feed.follow({
    regions: [tally, table.element],
    everySeconds,
    // With max_age, many open pages share one reading.
    load: (run) => allGroups({ cluster: setting("cluster"), include_inactive: String(!setting("active_only")), attention: "true", max_age: `${everySeconds() - 1}s` }, run),
    show(list) {
      groups = list.groups;
      largest = groups.reduce((most, group) => Math.max(most, Number(group.maxLag ?? 0)), 1);
      fill(warnings, warningList(list.warnings));
      draw();
      refocus(table.element);
    },
  });
  const fromTheTop = (/** @type {() => void} */ change) => () => {
    table.rewind();
    change();
  };

  follow();
  const controls = h("div", { class: "controls" },
    ...searchControls("search", "Search groups and topics", fromTheTop(draw)),
    toggle("active_only", "Hide inactive", fromTheTop(follow)), toggle("by_name", "Sort by name", fromTheTop(draw)));
  return [
    h("div", { class: "heading" }, h("h1", {}, "Consumer groups"), tally, feed.age),
    h("p", { class: "lede" }, "Trends fill in while this list is open. Open a group to learn why it is behind."),
    feed.problem, warnings, h("div", { class: "card groups" }, controls, table.element),
  ];
}
