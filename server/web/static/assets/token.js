// The caller's token: asked for on a 401, and kept for this tab only.

import { h } from "./dom.js";

const KEY = "lagquery.token";

const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*", title: "ASCII, with no spaces" });
const reason = h("p");
const cancel = h("button", { type: "button" }, "Cancel");
const form = h("form", {},
  h("h2", { id: "token-title" }, "This server needs a token"), reason,
  h("label", { class: "field" }, "Token", input),
  h("p", { class: "muted" }, "It stays in this tab, and is never part of a link."),
  h("div", { class: "controls" }, h("button", { class: "primary" }, "Use token"), cancel));
const dialog = h("dialog", { "aria-labelledby": "token-title" }, form);
const button = h("button", { type: "button", hidden: true });

export const token = () => sessionStorage.getItem(KEY);

export function askForToken() {
  reason.textContent = token() ? "The token was refused. Enter another." : "Enter a bearer token from the server's settings.";
  button.hidden = false;
  if (!dialog.open) dialog.showModal();
}

/** @param {() => void} onChange */
export function tokenControls(onChange) {
  const showState = () => {
    button.textContent = token() ? "Forget token" : "Enter token";
    button.hidden = !token();
  };
  const change = (/** @type {string} */ value) => {
    if (value) sessionStorage.setItem(KEY, value);
    else sessionStorage.removeItem(KEY);
    showState();
    onChange();
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    dialog.close();
    change(input.value.trim());
    form.reset();
  });
  cancel.addEventListener("click", () => dialog.close());
  button.addEventListener("click", () => (token() ? change("") : askForToken()));
  showState();
  return [button, dialog];
}
