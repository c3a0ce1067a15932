// Brings a view back as it was left: on Back and Forward, and for the list, from its link too.

/** @type {Map<string, {scroll: number, height: number}>} */
const places = new Map();

history.scrollRestoration = "manual"; // the browser would scroll before the view has loaded

/** @param {string} hash @param {HTMLElement} view */
export function leave(hash, view) {
  places.set(hash, { scroll: scrollY, height: view.offsetHeight });
}

/** @param {HTMLElement} view @param {boolean} always Also when it was reached by a link. */
export function arrive(view, always) {
  const place = always || history.state ? places.get(location.hash) : undefined;
  history.replaceState("visited", "");
  // Room is kept for what has yet to load, until the reader changes what is shown.
  view.style.minHeight = place ? `${place.height}px` : "";
  view.addEventListener("input", () => (view.style.minHeight = ""), { once: true });
  scrollTo(0, place?.scroll ?? 0);
}
