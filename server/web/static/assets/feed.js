// Keeps part of a view up to date, and says how old it is.

import { fill, h } from "./dom.js";
import { duration } from "./format.js";
import { poll } from "./poll.js";

const REFRESH_SECONDS = 5;

/**
 * @template T
 * @typedef {object} Source
 * @property {(signal: AbortSignal) => Promise<T> | AsyncIterable<T>} load
 * @property {(answer: T) => void} show
 * @property {HTMLElement[]} regions What show fills. They are marked while it is stale.
 * @property {boolean} [watches] The server may watch the group before it answers.
 * @property {() => number} [everySeconds] For a source that is too costly to follow live.
 * @property {() => void} [failed]
 */

export class Feed {
  age = h("span", { class: "age" });
  problem = h("div", { role: "alert" });
  #run = new AbortController();
  #viewSignal;

  /** @param {AbortSignal} viewSignal */
  constructor(viewSignal) {
    this.#viewSignal = viewSignal;
  }

  stop() {
    this.#run.abort();
    fill(this.age);
    fill(this.problem);
  }

  /**
   * Drops the request under way, if any, and follows this source.
   * @template T @param {Source<T>} source
   */
  follow(source) {
    this.stop();
    this.#run = new AbortController();
    const signal = AbortSignal.any([this.#viewSignal, this.#run.signal]);
    let answeredAt = 0;
    let failed = false;
    const tick = () => this.#showAge(source, answeredAt, failed);
    const settle = (/** @type {string} */ problem) => {
      failed = problem !== "";
      if (failed) source.failed?.();
      fill(this.problem, failed && h("p", { class: "notice bad" }, problem));
      tick();
    };
    const show = (/** @type {T} */ answer) => {
      source.show(answer);
      answeredAt = Date.now();
      settle("");
    };
    const timer = setInterval(tick, 1000);
    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", tick, { signal });
    tick();
    void poll({ load: source.load, show, fail: settle, everySeconds: source.everySeconds ?? (() => REFRESH_SECONDS) }, signal);
  }

  /** @param {Omit<Source<unknown>, "show">} source @param {number} answeredAt @param {boolean} failed */
  #showAge({ regions, watches, everySeconds }, answeredAt, failed) {
    const seconds = Math.floor((Date.now() - answeredAt) / 1000);
    const overdue = seconds > (everySeconds?.() ?? REFRESH_SECONDS) + (watches || everySeconds ? 25 : 10);
    const state = answeredAt ? (failed || overdue ? "stale" : "live") : (failed ? "failed" : "waiting");
    const words = {
      waiting: watches ? "Watching the group…" : "Loading…",
      failed: "No answer",
      live: everySeconds ? `Read every ${duration(everySeconds())}` : "Live",
      stale: `Stale: read ${duration(seconds)} ago`,
    };
    fill(this.age, words[state]);
    for (const element of [this.age, ...regions]) element.dataset.state = state;
  }
}
