// Repeats a request, or reopens a stream, while the page is visible. The pause starts when the last one ends, so none overlap.

import { ApiError } from "./api.js";
import { untilReleased } from "./press.js";

/** @param {number} seconds */
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * @template T
 * @param {{load: (signal: AbortSignal) => Promise<T> | AsyncIterable<T>, show: (answer: T) => void, fail: (message: string) => void, everySeconds: () => number}} job
 * @param {AbortSignal} signal
 */
export async function poll({ load, show, fail, everySeconds }, signal) {
  for (await untilVisible(); !signal.aborted; await untilVisible()) {
    let retryAfter = 0;
    try {
      const loading = load(signal);
      for await (const answer of loading instanceof Promise ? [loading] : loading) {
        await untilReleased();
        signal.throwIfAborted();
        show(answer);
        if (document.hidden) break;
      }
    } catch (error) {
      if (signal.aborted) return;
      fail(error instanceof Error ? error.message : String(error));
      if (error instanceof ApiError) {
        if (error.final) return;
        retryAfter = error.retryAfterSeconds;
      }
    }
    await pause(Math.max(everySeconds(), retryAfter));
  }
}
