// Inputs whose values live in the link.

import { h } from "./dom.js";
import { remember, setting } from "./link.js";

/** @import { Attributes } from "./dom.js" */

/** @param {string} name @param {string} title @param {() => void} onChange */
export function searchBox(name, title, onChange) {
  const input = h("input", { type: "search", placeholder: title, "aria-label": title, value: setting(name), spellcheck: "false" });
  input.addEventListener("input", () => {
    remember({ [name]: input.value });
    onChange();
  });
  return input;
}

/** Whether any of the texts holds what a search box does. @param {string} name */
export function matcher(name) {
  const wanted = setting(name).trim().toLowerCase();
  return (/** @type {string[]} */ texts) => texts.some((text) => text.toLowerCase().includes(wanted));
}

/** @param {string} name @param {string} title @param {() => void} onChange */
export function toggle(name, title, onChange) {
  const input = h("input", { type: "checkbox", checked: setting(name) !== "" });
  input.addEventListener("change", () => {
    remember({ [name]: input.checked ? "1" : "" });
    onChange();
  });
  return h("label", { class: "toggle" }, input, title);
}

/** @typedef {{name: string, title: string, input: Attributes}} Field Its name is the API's parameter. */

/** @type {Attributes} */
export const durationInput = { pattern: "([0-9]*\\.?[0-9]+(ms|s|m|h|d)( +(?!$))?)+", title: "A time such as 90s, 1h 30m or 7d" };

/** @param {Field[]} fields */
export const valuesOf = (fields) => Object.fromEntries(fields.map(({ name }) => [name, setting(name)]));

/** @param {Field[]} fields @param {string} action @param {() => void} onSubmit */
export function linkedForm(fields, action, onSubmit) {
  const labels = fields.map(({ name, title, input }) => h("label", { class: "field" }, title, h("input", { ...input, name, value: setting(name) })));
  const form = h("form", { class: "fields" }, ...labels, h("button", { class: "primary" }, action));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    remember(Object.fromEntries([...form.querySelectorAll("input")].map((input) => [input.name, input.value])));
    onSubmit();
  });
  return form;
}
