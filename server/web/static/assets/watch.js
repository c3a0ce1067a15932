// A card for a call that watches the group before it answers.

import { fill, h } from "./dom.js";
import { Feed } from "./feed.js";
import { badge, card, warningList } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Warning } from "./types.js" */

/**
 * @template {{warnings: Warning[]}} T
 * @param {{
 *   title: string, load: (signal: AbortSignal) => Promise<T>, verdict: (answer: T) => string, draw: (answer: T) => Child[],
 *   share?: (answer: T | undefined) => void,
 * }} question Its share gets each answer, and nothing when a refresh fails.
 * @param {AbortSignal} signal
 */
export function watchCard({ title, load, verdict, draw, share }, signal) {
  const feed = new Feed(signal);
  const word = h("span");
  const body = h("div", { class: "watched" });
  feed.follow({
    watches: true,
    regions: [word, body],
    load,
    failed: () => share?.(undefined),
    show(answer) {
      fill(word, badge(verdict(answer)));
      fill(body, ...draw(answer), warningList(answer.warnings));
      share?.(answer);
    },
  });
  return card(title, [word, feed.age], feed.problem, body);
}
