// The wait that counts as a stall. It is part of every question that watches the group.

import { get } from "./api.js";
import { h } from "./dom.js";
import { inWordsOf, kinds, LinkedForm } from "./form.js";
import { setting } from "./link.js";

// Advice calls it by the API's name, so the title has that too.
const fields = [{ name: "stall_after", title: "Stalled after (stall_after)", kind: kinds.span, example: "2m" }];

/**
 * @template {"stall" | "catch-up"} Route
 * @param {Route} route @param {Record<string, string>} parameters @param {AbortSignal} signal
 */
export const getWatched = (route, parameters, signal) => get(route, { ...parameters, stall_after: setting("stall_after") }, signal).catch(inWordsOf(fields));

/** @param {() => void} onChange */
export function stallAfterControl(onChange) {
  const form = new LinkedForm(fields, "Apply", { submit: onChange });
  return h("div", { class: "stall-after" }, form.element, h("small", {}, "No shorter wait for a commit is a stall. Raise it for a group that commits rarely."));
}
