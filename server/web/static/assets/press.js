// Holds redraws back while a button is down, since a row that moved under the pointer would lose the click.

// A tap's click comes a moment after the finger lifts, and some presses end with none.
const CLICK_MILLISECONDS = 400;

let released = Promise.resolve();
let release = () => {};

addEventListener("pointerdown", ({ button }) => {
  release();
  if (button === 0) released = new Promise((resolve) => (release = resolve));
}, true);
addEventListener("pointerup", () => setTimeout(release, CLICK_MILLISECONDS), true);
addEventListener("pointermove", ({ buttons }) => buttons === 0 && release(), true);
for (const type of ["click", "change", "pointercancel"]) addEventListener(type, () => release());

export const untilReleased = () => released;
