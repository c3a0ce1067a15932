// A finding's advice, with each command on a line of its own, ready to copy.

import { h } from "./dom.js";

/** @import { Finding } from "./types.js" */

/** A browser would also wrap at a flag's hyphens. @param {string} command */
const unbrokenWords = (command) => command.split(" ").flatMap((word, i) => [i > 0 && " ", h("span", {}, word)]);

/** @param {Finding} finding */
export function adviceOf({ advice, commands = [] }) {
  const words = commands.reduce((rest, command) => rest.replace(command, ""), advice).trim();
  return [
    words !== "" && h("p", {}, h("strong", {}, "Next: "), words),
    ...commands.map((command) => h("div", { class: "command" }, h("code", {}, ...unbrokenWords(command)), h("button", { type: "button" }, "Copy"))),
  ];
}

// One listener serves every button, since a refresh keeps the old ones.
document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || !target.matches(".command button") || !target.previousSibling) return;
  getSelection()?.selectAllChildren(target.previousSibling);
  // navigator.clipboard is missing over plain HTTP, and refused in a frame.
  if (document.execCommand("copy")) target.textContent = "Copied";
});
