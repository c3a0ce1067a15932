// A table that draws one page of its rows, however many there are.

import { fill, h } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "./dom.js" */

const PAGE_ROWS = 50;

/**
 * @template Row
 * @typedef {{title: string, kind: string, cell: (row: Row) => Child}} Column Its kind is its cells' CSS classes.
 */

/** @template Row */
export class PagedTable {
  #body = h("tbody");
  #position = h("span", { class: "muted" });
  #previous = h("button", { type: "button" }, "Previous");
  #next = h("button", { type: "button" }, "Next");
  #pager = h("div", { class: "pager", hidden: true }, this.#position, this.#previous, this.#next);
  /** @type {Row[]} */
  #rows = [];
  #page = 0;
  #columns;
  #whenEmpty;

  /** @param {Column<Row>[]} columns @param {string} whenEmpty */
  constructor(columns, whenEmpty) {
    this.#columns = columns;
    this.#whenEmpty = whenEmpty;
    const titles = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
    this.element = h("div", { class: "rows" }, h("table", {}, h("thead", {}, h("tr", {}, ...titles)), this.#body), this.#pager);
    this.#previous.addEventListener("click", () => this.turnTo(this.#page - 1));
    this.#next.addEventListener("click", () => this.turnTo(this.#page + 1));
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.#rows = rows;
    this.turnTo(this.#page);
  }

  /** @param {number} page */
  turnTo(page) {
    const total = this.#rows.length;
    const last = Math.max(0, Math.ceil(total / PAGE_ROWS) - 1);
    this.#page = Math.min(Math.max(page, 0), last);
    const first = this.#page * PAGE_ROWS;
    const shown = this.#rows.slice(first, first + PAGE_ROWS);
    const empty = total === 0 && h("tr", {}, h("td", { class: "muted", colspan: this.#columns.length }, this.#whenEmpty));
    fill(this.#body, empty, ...shown.map((row) => this.#draw(row)));
    this.#pager.hidden = last === 0;
    this.#position.textContent = `${count(first + 1)}–${count(first + shown.length)} of ${count(total)}`;
    // A button that is really disabled would drop the keyboard's focus.
    this.#previous.setAttribute("aria-disabled", String(this.#page === 0));
    this.#next.setAttribute("aria-disabled", String(this.#page === last));
  }

  /** @param {Row} row */
  #draw(row) {
    return h("tr", {}, ...this.#columns.map(({ title, kind, cell }) => h("td", { class: kind, "data-title": title }, cell(row))));
  }
}
