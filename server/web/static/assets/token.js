// The caller's token: asked for on a 401, and kept for this tab only.

import { h } from "./dom.js";
import { isEmbedded } from "./link.js";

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

/** A browser that blocks third-party cookies gives a frame no storage. The token then lasts until a reload. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}

let current = storage()?.getItem(KEY) ?? "";

export const token = () => current;

/** A frame only offers its button, since a dialog would take the focus from the page around it. */
export function tokenNeeded() {
  button.hidden = false;
  if (!isEmbedded()) askForToken();
}

function askForToken() {
  reason.textContent = token() ? "The token was refused. Enter another." : "Enter a bearer token from the server's settings, or from your identity provider.";
  if (!dialog.open) dialog.showModal();
}

/** @param {() => void} onChange */
export function tokenButton(onChange) {
  const showState = () => {
    button.textContent = token() ? "Forget token" : "Enter token";
    button.hidden = !token();
  };
  const change = (/** @type {string} */ value) => {
    current = value;
    if (value) storage()?.setItem(KEY, value);
    else storage()?.removeItem(KEY);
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
  document.body.append(dialog);
  return button;
}
