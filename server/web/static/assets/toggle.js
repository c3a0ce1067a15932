// A checkbox whose value lives in the link.

import { h } from "./dom.js";
import { remember, setting } from "./link.js";

/** @param {string} name @param {string} title @param {() => void} onChange */
export function toggle(name, title, onChange) {
  const input = h("input", { type: "checkbox", checked: setting(name) !== "" });
  input.addEventListener("change", () => {
    remember({ [name]: input.checked ? "1" : "" });
    onChange();
  });
  return h("label", { class: "toggle" }, input, title);
}
