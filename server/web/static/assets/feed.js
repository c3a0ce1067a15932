// Keeps part of a view up to date, and knows how old it is.

import { h } from "./dom.js";
import { poll } from "./poll.js";

/** @import { Status } from "./status.js" */

export const REFRESH_SECONDS = 5;

/**
 * @template T
 * @typedef {object} Source
 * @property {(signal: AbortSignal) => Promise<T> | AsyncIterable<T>} load
 * @property {(answer: T) => void} show
 * @property {HTMLElement[]} regions What show fills. They are marked while it is stale.
 * @property {boolean} [watches] The server may watch the group before it answers.
 * @property {() => number} [everySeconds] For a source that may be too costly to follow live.
 * @property {() => void} [failed]
 */

export class Feed {
  /** The view's status fills these two. */
  age = h("span", { class: "age" });
  problem = h("div", { role: "alert" });
  #run = new AbortController();
  #status;
  /** @type {Omit<Source<unknown>, "show"> | undefined} */
  #source;
  #answeredAt = 0;
  #failure = "";

  /** @param {Status} status */
  constructor(status) {
    this.#status = status;
    status.add(this);
  }

  stop() {
    this.#run.abort();
    this.#answeredAt = 0;
    this.#settle("");
  }

  /**
   * Drops the request under way, if any, and follows this source.
   * @template T @param {Source<T>} source
   */
  follow(source) {
    this.#run.abort();
    [this.#run, this.#source, this.#answeredAt] = [new AbortController(), source, 0];
    this.#settle("");
    void poll({
      load: source.load,
      everySeconds: source.everySeconds ?? (() => REFRESH_SECONDS),
      show: (answer) => {
        source.show(answer);
        this.#answeredAt = Date.now();
        this.#settle("");
      },
      fail: (message) => {
        source.failed?.();
        this.#settle(message);
      },
    }, AbortSignal.any([this.#status.signal, this.#run.signal]));
  }

  /** @returns {{state: "idle" | "waiting" | "failed" | "live" | "stale", seconds: number, problem: string, source?: Omit<Source<unknown>, "show">}} */
  reading() {
    const seconds = Math.floor((Date.now() - this.#answeredAt) / 1000);
    return { state: this.#stateAfter(seconds), seconds, problem: this.#failure, source: this.#source };
  }

  /** @param {number} seconds */
  #stateAfter(seconds) {
    if (!this.#source || this.#run.signal.aborted) return "idle";
    if (!this.#answeredAt) return this.#failure ? "failed" : "waiting";
    const every = this.#source.everySeconds?.() ?? REFRESH_SECONDS;
    const overdue = seconds > every + (this.#source.watches || every > REFRESH_SECONDS ? 25 : 10);
    return this.#failure || overdue ? "stale" : "live";
  }

  /** @param {string} failure */
  #settle(failure) {
    this.#failure = failure;
    this.#status.draw();
  }
}
