// Shows the view that the link names, and ends the requests of the one before.

import { calculatorView } from "./calculator.js";
import { clusterPicker } from "./clusters.js";
import { fill, h } from "./dom.js";
import { groupView } from "./group.js";
import { groupsView } from "./groups.js";
import { linkTo, setting } from "./link.js";
import { tokenControls } from "./token.js";

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const picker = clusterPicker(render);
let visit = new AbortController();

function chooseView() {
  if (setting("view") === "calculator") return { view: calculatorView, title: "Calculator" };
  return setting("group") ? { view: groupView, title: setting("group") } : { view: groupsView, title: "Groups" };
}

function render() {
  visit.abort();
  visit = new AbortController();
  const { view, title } = chooseView();
  document.title = `${title} · lagquery`;
  fill(part("nav"),
    h("a", { href: linkTo({}), "aria-current": view === groupsView && "page" }, "Groups"),
    h("a", { href: linkTo({ view: "calculator" }), "aria-current": view === calculatorView && "page" }, "Calculator"));
  part("main").replaceChildren(...view(visit.signal));
  void picker.follow(visit.signal);
}

part(".session").append(picker.element, ...tokenControls(render));
window.addEventListener("hashchange", () => {
  render();
  window.scrollTo(0, 0);
  if (!picker.element.contains(document.activeElement)) part("main").focus({ preventScroll: true });
});
render();
