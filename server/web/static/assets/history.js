// A group's past hours or days, over a range that the link keeps.

import { get } from "./api.js";
import { Cursor } from "./cursor.js";
import { h } from "./dom.js";
import { eventList, eventMarks, marked } from "./events.js";
import { Feed } from "./feed.js";
import { inWordsOf } from "./form.js";
import { remember, setting } from "./link.js";
import { card, warningList } from "./parts.js";
import { fill } from "./patch.js";
import { lanes, legend, timeScale } from "./timeline.js";

/** @import { Status } from "./status.js" */
/** @import { Estimate, History } from "./types.js" */

const RANGES = ["1h", "6h", "24h", "7d"];
const RETRY_SECONDS = 15;
const since = () => setting("since") || "6h";

/** History costs Kafka far more than lag does, and gains a point only once a step. @param {History | undefined} history */
const refreshSeconds = (history) => Math.min(Math.max(history?.stepSeconds ?? 0, 60), 900);

/** @param {() => void} onChange */
function rangePicker(onChange) {
  const buttons = RANGES.map((range) => h("button", { type: "button" }, range));
  const other = h("input", { placeholder: "Other", "aria-label": "Other range", required: true, autocomplete: "off" });
  const hint = h("small", { role: "status" });
  const form = h("form", { class: "ranges", role: "group", "aria-label": "Range" }, ...buttons, other, hint);
  const mark = () => {
    fill(hint);
    for (const button of buttons) button.ariaPressed = String(button.textContent === since());
    other.value = RANGES.includes(since()) ? "" : since();
  };
  const choose = (/** @type {string} */ range) => {
    remember({ since: range });
    mark();
    onChange();
  };
  for (const button of buttons) button.addEventListener("click", () => choose(button.textContent));
  other.addEventListener("input", () => fill(hint, `Showing ${since()} until you press Enter`));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    choose(other.value);
  });
  mark();
  return form;
}

/** @param {Record<string, string>} subject @param {Status} status */
export function historyCard(subject, status) {
  const feed = new Feed(status);
  const cursor = new Cursor();
  const [summary, drawing, caption, notes] = [h("p"), h("div"), h("figcaption"), h("div")];
  const figure = h("figure", {}, h("div", { class: "plot timeline" }, drawing, cursor.element), caption, cursor.readout);
  const body = h("div", { class: "past" }, summary, figure, notes);
  /** @type {History | undefined} */
  let history;
  /** @type {Estimate | undefined} */
  let estimate;

  function draw() {
    figure.hidden = !history?.points.length;
    fill(summary, history?.summary);
    if (!history || figure.hidden) return fill(notes, history && warningList(history.warnings));
    const scale = timeScale(history, estimate);
    const events = marked(history.events, scale.x);
    fill(drawing, ...lanes(history, scale), ...eventMarks(events));
    fill(caption, ...legend(history, scale));
    fill(notes, ...eventList(history, events), warningList(history.warnings));
    cursor.show(history.points, scale.x);
  }

  function follow() {
    let failed = false;
    history = undefined;
    draw();
    feed.follow({
      regions: [body],
      everySeconds: () => (failed ? RETRY_SECONDS : refreshSeconds(history)),
      failed: () => (failed = true),
      load: (run) => get("history", { ...subject, since: since() }, run).catch(inWordsOf([{ name: "since", title: "Range" }])),
      show(answer) {
        [history, failed] = [answer, false];
        draw();
      },
    });
  }

  follow();
  return {
    element: card("History", [rangePicker(follow), feed.age], feed.problem, body),
    /** Draws this estimate's curve after the past, or none. @param {Estimate | undefined} newest */
    project(newest) {
      estimate = newest;
      draw();
    },
  };
}
