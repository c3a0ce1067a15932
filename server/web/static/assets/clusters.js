// The cluster picker.

import { get } from "./api.js";
import { h } from "./dom.js";
import { linkTo, remember, setting } from "./link.js";
import { fill } from "./patch.js";
import { poll } from "./poll.js";

/** @import { Cluster } from "./types.js" */

const REFRESH_SECONDS = 30;

/** @param {Cluster[]} clusters @param {string} chosen */
function options(clusters, chosen) {
  const listed = clusters.map(({ name, reachable, detail }) =>
    h("option", { value: name, title: detail, selected: name === chosen }, reachable ? name : `${name} (unreachable)`));
  return clusters.some(({ name }) => name === chosen) ? listed : [h("option", { value: chosen, selected: true }, `${chosen} (not found)`), ...listed];
}

/** @param {() => void} redraw Draws the view again, once the link has been given a cluster. */
export function clusterPicker(redraw) {
  const select = h("select");
  const element = h("label", { class: "toggle", hidden: true }, "Cluster", select);
  select.addEventListener("change", () => {
    location.hash = linkTo({ cluster: select.value });
  });

  /** @param {{clusters: Cluster[]}} answer */
  function show({ clusters }) {
    const usual = clusters.find((cluster) => cluster.isDefault) ?? clusters[0];
    element.hidden = !usual;
    if (!usual) return;
    if (!setting("cluster")) {
      remember({ cluster: usual.name });
      if (!usual.isDefault) redraw();
    }
    fill(select, ...options(clusters, setting("cluster")));
    select.value = setting("cluster");
  }

  return {
    element,
    /** A failure here is left to the view to report, since its own calls meet it too. @param {AbortSignal} signal */
    follow: (signal) => poll({ load: (run) => get("clusters", {}, run), show, fail() {}, everySeconds: () => REFRESH_SECONDS }, signal),
  };
}
