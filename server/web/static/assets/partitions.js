// Lag per partition, as bars with their owners.

import { h } from "./dom.js";
import { atMost, count, duration, partitionName, UNKNOWN, worstFirst } from "./format.js";
import { setting } from "./link.js";
import { isShared, memberName } from "./members.js";
import { badge, bar, card, figure, unknownBar } from "./parts.js";
import { searchControls, searchFor } from "./search.js";
import { PagedTable } from "./table.js";
import { toggle } from "./toggle.js";

/** @import { GroupLag, Partition } from "./types.js" */
/** @typedef {{partition: Partition, owner: string, host: string, largest: number}} Row */

// Keeps each refresh small. The totals cover every partition either way.
const WORST = 500;

export const partitionLimit = () => (setting("all") ? 0 : WORST);

/** @param {GroupLag} lag */
export const isCutShort = (lag) => !setting("all") && lag.partitions.length >= WORST;

/** @param {Row} row */
function nameCell({ partition }) {
  return h("div", {},
    h("span", { class: "name" }, partitionName(partition)),
    partition.status !== "PARTITION_STATUS_OK" && badge(partition.status),
    partition.detail !== "" && h("small", {}, partition.detail));
}

/** @param {Row} row */
function lagBar({ partition: { lag }, largest }) {
  return lag === undefined ? unknownBar() : bar(0, Number(lag) / largest, `lag ${count(lag)}`);
}

/** The host shows when it is what the filter matched. @param {Row} row */
function ownerCell({ partition, owner, host }) {
  return h("span", { class: "name", title: `${partition.memberId} ${host}` }, figure(owner), searchFor("filter").matches(host) && h("small", {}, h("mark", {}, host)));
}

/** @returns {PagedTable<Row>} */
function partitionTable() {
  return new PagedTable([
    { title: "Partition", kind: "lead", cell: nameCell },
    { title: "Lag", kind: "number strong", cell: ({ partition }) => figure(count(partition.lag)) },
    { title: "Relative to the worst", kind: "graphic", cell: lagBar },
    { title: "Oldest unread", kind: "number", cell: ({ partition: p }) => figure(atMost(duration(p.timeLagSeconds), p.timeLagExact)) },
    { title: "Committed", kind: "number", cell: ({ partition }) => figure(partition.committedOffset ?? (partition.status === "PARTITION_STATUS_NO_COMMIT" ? "none" : UNKNOWN)) },
    { title: "End", kind: "number", cell: ({ partition }) => figure(partition.endOffset ?? UNKNOWN) },
    { title: "Owner", kind: "owner", cell: ownerCell },
  ], { name: "page", keyOf: ({ partition }) => partitionName(partition), whenEmpty: "No partition matches." });
}

/** @param {GroupLag} lag @returns {Row[]} */
function rowsOf(lag) {
  const members = new Map(lag.members.map((member) => [member.memberId, member]));
  const largest = Math.max(1, Number(lag.maxLag ?? 0));
  const unowned = lag.state === "GROUP_STATE_STABLE" || lag.state === "GROUP_STATE_EMPTY" ? "none" : UNKNOWN;
  const nobody = isShared(lag) && lag.members.length > 0 ? "shared" : unowned;
  return lag.partitions.map((partition) => {
    const member = members.get(partition.memberId);
    return { partition, largest, owner: member ? memberName(member) : partition.memberId || nobody, host: member?.host ?? "" };
  });
}

/** @param {Row} a @param {Row} b */
function byName({ partition: a }, { partition: b }) {
  return a.topic === b.topic ? a.partition - b.partition : a.topic < b.topic ? -1 : 1;
}

/** @param {() => void} reload Asks again, with a new partitionLimit. */
export function partitionsCard(reload) {
  /** @type {Row[]} */
  let rows = [];
  const table = partitionTable();
  const draw = () => {
    const search = searchFor("filter");
    const shown = rows.filter(({ partition, owner, host }) => search.keeps([partitionName(partition), partition.topic, owner, host])).sort(byName);
    table.show(setting("in_order") ? shown : shown.sort((a, b) => worstFirst(a.partition.lag, b.partition.lag)));
  };
  const redraw = () => {
    table.rewind();
    draw();
  };
  const loadAll = toggle("all", "Load all", reload);
  loadAll.hidden = true;
  const cutShort = h("p", { class: "notice info", hidden: true }, `Only the worst ${WORST} partitions are loaded, and filtered. The totals cover all.`);
  const unread = h("p", { class: "unknown", hidden: true }, "The partitions are unknown.");
  const controls = h("div", { class: "controls" }, loadAll, toggle("in_order", "Sort by name", redraw), ...searchControls("filter", "Filter by topic or owner", redraw));
  return {
    element: card("Partitions", [controls], cutShort, unread, table.element),
    /** @param {GroupLag} lag */
    show(lag) {
      rows = rowsOf(lag);
      table.element.hidden = lag.warnings.some(({ code }) => code === "GROUP_UNREADABLE");
      unread.hidden = !table.element.hidden;
      cutShort.hidden = !isCutShort(lag);
      loadAll.hidden = rows.length < WORST;
      draw();
    },
  };
}
