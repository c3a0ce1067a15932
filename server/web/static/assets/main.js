// Shows the view that the link names, and ends the requests of the one before.

import { calculatorView } from "./calculator.js";
import { clusterPicker } from "./clusters.js";
import { h } from "./dom.js";
import { groupView } from "./group.js";
import { groupsView } from "./groups.js";
import { isEmbedded, linkTo, setting } from "./link.js";
import { fill } from "./patch.js";
import { arrive, leave } from "./places.js";
import { Status } from "./status.js";
import { tokenButton } from "./token.js";

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const picker = clusterPicker(render);
let visit = new AbortController();
/** The list as it was last left, with its search and page. */
let lastList = "";

const noGroupView = () => [h("p", { class: "notice bad" }, "With embed=1, the address must name a group, as in #embed=1&group=orders-service.")];

function chooseView() {
  if (isEmbedded() && !setting("group")) return { view: noGroupView, title: "No group" };
  if (!isEmbedded() && setting("view") === "calculator") return { view: calculatorView, title: "Calculator" };
  return setting("group") ? { view: groupView, title: setting("group") } : { view: groupsView, title: "Groups" };
}

let shown = chooseView().view;

function render() {
  visit.abort();
  visit = new AbortController();
  const { view, title } = chooseView();
  shown = view;
  document.title = `${title} · lagquery`;
  document.body.classList.toggle("embedded", isEmbedded());
  const backToList = view !== groupsView && lastList !== "" && setting("cluster", lastList) === setting("cluster");
  fill(part("nav"),
    h("a", { href: backToList ? lastList : linkTo({}), "aria-current": view === groupsView && "page" }, "Groups"),
    h("a", { href: linkTo({ view: "calculator" }), "aria-current": view === calculatorView && "page" }, "Calculator"));
  part("main").replaceChildren(...view(new Status(visit.signal)));
  if (!isEmbedded()) void picker.follow(visit.signal);
}

part(".session").append(picker.element, tokenButton(render));
window.addEventListener("hashchange", ({ oldURL }) => {
  const { hash } = new URL(oldURL);
  if (shown === groupsView) lastList = hash;
  leave(hash, part("main"));
  render();
  arrive(part("main"), location.hash === lastList);
  if (!isEmbedded() && !picker.element.contains(document.activeElement)) part("main").focus({ preventScroll: true });
});
render();
arrive(part("main"), false);
