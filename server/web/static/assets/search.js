// A search over rows, which the link keeps. It matches any part of a name, or only whole names.

import { h } from "./dom.js";
import { remember, setting } from "./link.js";
import { toggle } from "./toggle.js";

/** @param {string} name @param {string} title @param {() => void} onChange */
export function searchControls(name, title, onChange) {
  const input = h("input", { type: "search", placeholder: title, "aria-label": title, value: setting(name), spellcheck: "false" });
  input.addEventListener("input", () => {
    remember({ [name]: input.value });
    onChange();
  });
  return [input, toggle("exact", "Exact name", onChange)];
}

/** @param {string} text @param {string[]} parts */
function holdsInOrder(text, parts) {
  let from = 0;
  return parts.every((part) => {
    const at = text.indexOf(part, from);
    from = at + part.length;
    return at >= 0;
  });
}

/** Quotes ask for a whole name too, and * stands for any text. @param {string} name */
export function searchFor(name) {
  const typed = setting(name).trim();
  const quoted = /^["“'‘](.+)["”'’]$/.exec(typed)?.[1];
  const wanted = (quoted ?? typed).toLowerCase();
  const whole = (/** @type {string} */ text) => text.toLowerCase() === wanted;
  const exact = Boolean(quoted || setting("exact"));
  const matches = (/** @type {string} */ text) => wanted !== "" && (exact ? whole(text) : holdsInOrder(text.toLowerCase(), wanted.split("*")));
  return {
    matches,
    keeps: (/** @type {string[]} */ texts) => wanted === "" || texts.some(matches),
    /** Puts the best matches first, so that they show when a list is cut short. @param {string[]} texts */
    ranked: (texts) => texts.toSorted((a, b) => Number(whole(b)) - Number(whole(a)) || Number(matches(b)) - Number(matches(a))),
    marked: (/** @type {string} */ text) => (matches(text) ? h("mark", {}, text) : text),
  };
}
