// A form whose values live in the link, as they were typed.

import { ApiError } from "./api.js";
import { h } from "./dom.js";
import { precise } from "./format.js";
import { remember, setting } from "./link.js";
import { fill } from "./patch.js";
import { readCount, readRate } from "./quantity.js";

/**
 * @typedef {(typed: string) => {value: string, understood: string}} Kind It throws a RangeError that says why it refuses.
 * @typedef {{name: string, title: string, kind: Kind, example?: string, required?: boolean}} Field Its name is the API's parameter.
 */

/** @param {number} value */
const figureOf = (value, unit = "") => ({ value: String(value), understood: precise(value) + unit });

/** @satisfies {Record<string, Kind>} */
export const kinds = {
  count: (typed) => figureOf(readCount(typed)),
  rate: (typed) => figureOf(readRate(typed), "/s"),
  // The server reads these, so the page takes just what the API and the command line do.
  span: (typed) => ({ value: typed, understood: typed }),
};

export class LinkedForm {
  #entries;
  #hint = h("p", { class: "muted hint", role: "status" });

  /**
   * @param {Field[]} fields @param {string} action
   * @param {{submit: () => void, edit?: () => void}} on An edit makes the last answer one to another question.
   */
  constructor(fields, action, on) {
    this.#entries = fields.map((field) => {
      const { name, title, example } = field;
      const refusal = h("small", { class: "refusal", id: `${name}-refusal`, role: "alert" });
      const input = h("input", { name, value: setting(name), placeholder: example && `e.g. ${example}`, autocomplete: "off", spellcheck: "false", "aria-describedby": refusal.id });
      return { field, input, refusal, element: h("div", {}, h("label", { class: "field" }, title, input), refusal) };
    });
    this.element = h("form", { class: "fields" }, ...this.#entries.map(({ element }) => element), h("button", { class: "primary" }, action), this.#hint);
    this.element.addEventListener("input", ({ target }) => {
      for (const { input, refusal } of this.#entries) if (input === target) mark(input, refusal, "");
      fill(this.#hint, `Changed, but not used yet: press ${action}.`);
      on.edit?.();
    });
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      remember(Object.fromEntries(this.#entries.map(({ input }) => [input.name, input.value.trim()])));
      fill(this.#hint);
      on.submit();
    });
  }

  /** Whether the inputs have changed since the link took them. */
  get isEdited() {
    return this.#hint.hasChildNodes();
  }

  get isBlank() {
    return this.#entries.every(({ field }) => setting(field.name) === "");
  }

  /** Gives the API's parameters, and a line that repeats them as they were understood. If it refuses any, it says why and gives nothing. */
  read() {
    /** @type {Record<string, string>} */
    const parameters = {};
    const given = [];
    for (const { field: { name, title, kind, required }, input, refusal } of this.#entries) {
      mark(input, refusal, required && !setting(name) ? "This is needed." : "");
      if (!setting(name)) continue;
      try {
        const { value, understood } = kind(setting(name));
        parameters[name] = value;
        given.push(`${plain(title)}: ${understood}`);
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        mark(input, refusal, error.message);
      }
    }
    return this.#entries.some(({ input }) => input.ariaInvalid === "true") ? undefined : { parameters, given: given.join(" · ") };
  }
}

/** @param {HTMLInputElement} input @param {HTMLElement} refusal @param {string} reason */
function mark(input, refusal, reason) {
  input.ariaInvalid = String(reason !== "");
  fill(refusal, reason !== "" && reason);
}

/** @param {string} title */
const plain = (title) => title.replace(/ \(.*\)$/, "");

/** Passes on the server's error, with the form's titles in place of the API's names. @param {{name: string, title: string}[]} fields */
export const inWordsOf = (fields) => (/** @type {Error} */ error) => {
  for (const { name, title } of fields) {
    // Further into a sentence, a name such as "consumers" is just a word.
    const mention = new RegExp(`^parameter "${name}"|${name.includes("_") ? "\\b" : "^"}${name}\\b`, "g");
    if (error instanceof ApiError) error.message = error.message.replace(mention, `“${plain(title)}”`);
  }
  throw error;
};
