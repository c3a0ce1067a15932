// The one status of a view. Its first feed speaks for all: while that is stale, nothing else can look live.

import { h } from "./dom.js";
import { REFRESH_SECONDS } from "./feed.js";
import { duration } from "./format.js";
import { fill } from "./patch.js";

/** @import { Feed } from "./feed.js" */

export class Status {
  /** @type {Feed[]} */
  #feeds = [];

  /** @param {AbortSignal} signal It ends when the view is left. */
  constructor(signal) {
    this.signal = signal;
    const timer = setInterval(() => this.draw(), 1000);
    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", () => this.draw(), { signal });
  }

  /** @param {Feed} feed */
  add(feed) {
    this.#feeds.push(feed);
  }

  draw() {
    const readings = this.#feeds.map((feed) => ({ feed, ...feed.reading() }));
    const allStale = readings[0]?.state === "stale";
    const farOlder = (readings[0]?.seconds ?? 0) + 30;
    const told = new Set([""]);
    for (const [i, { feed, state, seconds, problem, source }] of readings.entries()) {
      const words = {
        idle: "",
        waiting: source?.watches ? "Watching the group…" : "Loading…",
        failed: "No answer",
        stale: `Stale: read ${duration(seconds)} ago`,
      };
      const period = source?.everySeconds?.() ?? REFRESH_SECONDS;
      const seldom = period > REFRESH_SECONDS;
      if (i === 0 && state === "live") {
        const partly = readings.some((other) => other.state === "stale");
        const live = seldom ? `Read every ${duration(period)}` : "Live";
        label(feed, partly ? "Partly stale" : live, partly ? "stale" : "live");
      } else if (state === "live" || (i > 0 && allStale && !(state === "stale" && seconds > farOlder))) {
        label(feed, seldom && ["live", "stale"].includes(state) ? `Read ${duration(seconds)} ago` : "", "quiet");
      } else {
        label(feed, words[state], state);
      }
      for (const region of source?.regions ?? []) region.dataset.state = allStale && state === "live" ? "stale" : state;
      fill(feed.problem, !told.has(problem) && h("p", { class: "notice bad" }, problem));
      told.add(problem);
    }
  }
}

/** @param {Feed} feed @param {string} text @param {string} state */
function label({ age }, text, state) {
  fill(age, text !== "" && text);
  age.dataset.state = state;
}
