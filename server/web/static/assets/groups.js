// The list of groups.

import { allGroups } from "./api.js";
import { matcher, searchBox, toggle } from "./controls.js";
import { fill, h } from "./dom.js";
import { Feed } from "./feed.js";
import { count, some, totalLag, worstFirst } from "./format.js";
import { linkTo, setting } from "./link.js";
import { badge, bar, figure, unknownBar, warningList } from "./parts.js";
import { PagedTable } from "./table.js";

/** @import { GroupLag } from "./types.js" */

/** @param {GroupLag} group */
const topicsOf = (group) => group.topics.map(({ topic }) => topic);

/** @param {GroupLag} group */
function nameCell(group) {
  return h("div", {},
    h("a", { class: "name", href: linkTo({ cluster: group.cluster, group: group.group }), "data-key": group.group }, group.group),
    group.alerts.some((alert) => alert.firing) && h("span", { class: "badge bad" }, "Alert"),
    h("small", {}, some(topicsOf(group), 3)));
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
    { title: "State", kind: "state", cell: (group) => badge(group.state) },
    { title: "Members", kind: "number", cell: (group) => figure(count(group.memberCount)) },
    { title: "Total lag", kind: "number strong", cell: (group) => figure(totalLag(group)) },
    { title: "Lag per partition, least to most (log scale)", kind: "graphic wide", cell: (group) => rangeCell(group, largest()) },
  ], "No group matches.");
}

/** @param {AbortSignal} signal */
export function groupsView(signal) {
  /** @type {GroupLag[] | undefined} */
  let groups;
  let largest = 1;
  const feed = new Feed(signal);
  const table = groupTable(() => largest);
  const warnings = h("div");
  const tally = h("span", { class: "muted" });

  const draw = () => {
    if (!groups) return;
    const matches = matcher("search");
    const rows = groups.filter((group) => matches([group.group, ...topicsOf(group)]));
    if (!setting("by_name")) rows.sort((a, b) => worstFirst(a.totalLag, b.totalLag));
    fill(tally, rows.length === groups.length ? count(rows.length) : `${count(rows.length)} of ${count(groups.length)}`);
    table.show(rows);
  };
  const follow = () => feed.follow({
    regions: [table.element],
    load: (run) => allGroups({ cluster: setting("cluster"), include_inactive: String(!setting("active_only")), max_age: "2s" }, run),
    show(list) {
      groups = list.groups;
      largest = groups.reduce((most, group) => Math.max(most, Number(group.maxLag ?? 0)), 1);
      fill(warnings, warningList(list.warnings));
      draw();
    },
  });
  const redraw = () => {
    draw();
    if (groups) table.turnTo(0);
  };

  follow();
  const controls = h("div", { class: "controls" },
    searchBox("search", "Search groups and topics", redraw), toggle("active_only", "Hide inactive", follow), toggle("by_name", "Sort by name", redraw));
  return [
    h("div", { class: "heading" }, h("h1", {}, "Consumer groups"), tally, feed.age),
    feed.problem, warnings, h("div", { class: "card" }, controls, table.element),
  ];
}
