// A table that draws one page of its rows, however many there are.

import { h } from "./dom.js";
import { count } from "./format.js";
import { remember, setting } from "./link.js";
import { fill } from "./patch.js";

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
  #options;

  /**
   * @param {Column<Row>[]} columns
   * @param {{name: string, keyOf: (row: Row) => string, whenEmpty: string}} options The link keeps the page under its name.
   */
  constructor(columns, options) {
    this.#columns = columns;
    this.#options = options;
    const titles = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
    this.element = h("div", { class: "rows" }, h("table", {}, h("thead", {}, h("tr", {}, ...titles)), this.#body), this.#pager);
    this.#previous.addEventListener("click", () => this.#turn(-1));
    this.#next.addEventListener("click", () => this.#turn(1));
  }

  /** The next rows are shown from the first. */
  rewind() {
    remember({ [this.#options.name]: "" });
  }

  /** @param {number} by */
  #turn(by) {
    const page = this.#page + by;
    if (page < 0 || page * PAGE_ROWS >= this.#rows.length) return;
    remember({ [this.#options.name]: page > 0 ? String(page + 1) : "" });
    this.show(this.#rows);
    if (this.element.getBoundingClientRect().top < 0) this.element.scrollIntoView();
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.#rows = rows;
    const page = (parseInt(setting(this.#options.name)) || 1) - 1;
    const total = this.#rows.length;
    const last = Math.max(0, Math.ceil(total / PAGE_ROWS) - 1);
    this.#page = Math.min(Math.max(page, 0), last);
    const first = this.#page * PAGE_ROWS;
    const shown = this.#rows.slice(first, first + PAGE_ROWS);
    const empty = total === 0 && h("tr", {}, h("td", { class: "muted", colspan: this.#columns.length }, this.#options.whenEmpty));
    fill(this.#body, empty, ...shown.map((row) => this.#draw(row)));
    this.#pager.hidden = last === 0;
    this.#position.textContent = `${count(first + 1)}–${count(first + shown.length)} of ${count(total)}`;
    // A button that is really disabled would drop the keyboard's focus.
    this.#previous.setAttribute("aria-disabled", String(this.#page === 0));
    this.#next.setAttribute("aria-disabled", String(this.#page === last));
  }

  /** @param {Row} row */
  #draw(row) {
    return h("tr", { "data-key": this.#options.keyOf(row) }, ...this.#columns.map(({ title, kind, cell }) => h("td", { class: kind, "data-title": title }, cell(row))));
  }
}
