// Brings a view back as it was left: on Back and Forward, and for the list, from its link too.

/** @type {Map<string, {scroll: number, height: number, link: string}>} */
const places = new Map();
/** The link by which this view was last left, until it has loaded. @type {string | undefined} */
let leftBy;

history.scrollRestoration = "manual"; // the browser would scroll before the view has loaded

/** @param {string} hash @param {HTMLElement} view */
export function leave(hash, view) {
  places.set(hash, { scroll: scrollY, height: view.offsetHeight, link: location.hash });
}

/** @param {HTMLElement} view @param {boolean} always Also when it was reached by a link. */
export function arrive(view, always) {
  const place = always || history.state ? places.get(location.hash) : undefined;
  history.replaceState("visited", "");
  // Room is kept for what has yet to load, until the reader changes what is shown.
  view.style.minHeight = place ? `${place.height}px` : "";
  view.addEventListener("input", () => (view.style.minHeight = ""), { once: true });
  scrollTo(0, place?.scroll ?? 0);
  leftBy = place?.link;
}

/** Gives the focus back to the link that was followed, unless the reader has moved it meanwhile. @param {HTMLElement} loaded */
export function refocus(loaded) {
  const link = [...loaded.querySelectorAll("a")].find(({ hash }) => hash === leftBy);
  leftBy = undefined;
  if (!link || !document.activeElement?.contains(link)) return;
  link.focus({ preventScroll: true });
  // Its row may have changed rank, and the keyboard's focus must be in sight.
  if (link.matches(":focus-visible")) link.scrollIntoView({ block: "nearest" });
}
