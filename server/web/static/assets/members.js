// The members of a group.

import { h } from "./dom.js";
import { count, worstFirst } from "./format.js";
import { card, figure } from "./parts.js";
import { PagedTable } from "./table.js";

/** @import { GroupLag, Member } from "./types.js" */

/** @param {Member} member */
export const memberName = (member) => member.instanceId || member.clientId || member.memberId;

/** @param {GroupLag} lag */
export const isShared = (lag) => lag.protocol === "GROUP_PROTOCOL_SHARE";

export function membersCard() {
  let shared = false;
  /** @type {PagedTable<Member>} */
  const table = new PagedTable([
    { title: "Client", kind: "lead", cell: (member) => h("div", {}, h("span", { class: "name" }, memberName(member)), h("small", {}, member.memberId)) },
    { title: "Host", kind: "host", cell: (member) => h("span", { class: "name" }, member.host) },
    { title: "Partitions", kind: "number", cell: (member) => count(member.partitionCount) },
    { title: "Lag", kind: "number strong", cell: (member) => figure(shared ? "shared" : count(member.lag)) },
  ], { name: "members_page", keyOf: ({ memberId }) => memberId, whenEmpty: "No members." });
  const unread = h("p", { class: "unknown", hidden: true }, "The members are unknown.");
  return {
    element: card("Members", [], unread, table.element),
    /** @param {GroupLag} lag */
    show(lag) {
      shared = isShared(lag);
      table.element.hidden = lag.memberCount === undefined && lag.members.length === 0;
      unread.hidden = !table.element.hidden;
      table.show(lag.members.toSorted((a, b) => worstFirst(a.lag, b.lag)));
    },
  };
}
