// Reads out one point of a history. A slider lies unseen over the chart, for keyboards and screen readers.

import { dayAndTime, secondsOf } from "./clock.js";
import { h, place } from "./dom.js";
import { count, duration, rate } from "./format.js";
import { stat } from "./parts.js";
import { fill } from "./patch.js";

/** @import { HistoryPoint } from "./types.js" */

/** @param {HistoryPoint} point @returns {[name: string, value: string][]} */
const figuresOf = (point) => [
  ["At", dayAndTime(secondsOf(point.time))],
  ["Lag", count(point.lag)],
  ["Time lag", duration(point.timeLagSeconds)],
  ["In", rate(point.produceRate)],
  ["Out", rate(point.consumeRate)],
  ["Members then", count(point.memberCount)],
];

export class Cursor {
  #slider = h("input", { type: "range", min: 0, "aria-label": "Moment in the history" });
  #line = h("div", { class: "cursor" });
  element = h("div", { class: "pointing" }, this.#slider, this.#line);
  readout = h("dl", { class: "stats small readout" });
  /** @type {{point: HistoryPoint, left: number}[]} */
  #stops = [];
  /** The chosen time outlasts a refresh. With none, the cursor follows the newest point. */
  #chosen = "";

  constructor() {
    this.#slider.addEventListener("input", () => this.#choose(this.#slider.valueAsNumber));
    for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
      this.element.addEventListener(type, ({ clientX }) => {
        const box = this.element.getBoundingClientRect();
        const distances = this.#stops.map(({ left }) => Math.abs(box.left + left * box.width - clientX));
        this.#choose(distances.indexOf(Math.min(...distances)));
      });
    }
  }

  /** @param {HistoryPoint[]} points @param {(time: number) => number} x */
  show(points, x) {
    this.#stops = points.map((point) => ({ point, left: x(secondsOf(point.time)) }));
    this.#slider.max = String(points.length - 1);
    const index = points.findIndex(({ time }) => time === this.#chosen);
    this.#choose(index < 0 ? points.length - 1 : index);
  }

  /** @param {number} index */
  #choose(index) {
    const stop = this.#stops[index];
    if (!stop) return;
    const figures = figuresOf(stop.point);
    this.#chosen = stop === this.#stops.at(-1) ? "" : stop.point.time;
    this.#slider.value = String(index);
    this.#slider.ariaValueText = figures.map((figure) => figure.join(" ")).join(", ");
    this.#line.hidden = this.#chosen === "";
    place(this.#line, { left: stop.left });
    fill(this.readout, ...figures.map(([name, value]) => stat(name, value)));
  }
}
