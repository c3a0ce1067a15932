// A card for a call that watches the group before it answers.

import { h } from "./dom.js";
import { Feed } from "./feed.js";
import { badge, card, warningList } from "./parts.js";
import { fill } from "./patch.js";

/** @import { Child } from "./dom.js" */
/** @import { Status } from "./status.js" */
/** @import { Warning } from "./types.js" */

/**
 * @template {{warnings: Warning[]}} T
 * @param {{
 *   title: string, load: (signal: AbortSignal) => Promise<T>, verdict: (answer: T) => string, draw: (answer: T) => Child[],
 *   share?: (answer: T | undefined) => void,
 * }} question Its share gets each answer, and nothing when there is none.
 * @param {Status} status
 */
export function watchCard({ title, load, verdict, draw, share }, status) {
  const feed = new Feed(status);
  const word = h("span");
  const body = h("div", { class: "watched" });

  /** Drops the answer, and asks afresh. */
  function ask() {
    fill(word);
    fill(body);
    share?.(undefined);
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
  }

  ask();
  return { element: card(title, [word, feed.age], feed.problem, body), ask };
}
