// All that a view shows is named in the URL's fragment, so its address is a link to it.

// People write "?" out of habit.
if (location.search) history.replaceState(null, "", `${location.pathname}#${query(Object.fromEntries(new URLSearchParams(`${location.search}&${location.hash.slice(1)}`)))}`);

/** @param {string} name */
export const setting = (name, hash = location.hash) => new URLSearchParams(hash.slice(1)).get(name) ?? "";

/** Whether this is the bare view of one group, for a portal's frame. */
export const isEmbedded = () => ["1", "true"].includes(setting("embed"));

/** A link to another view, on this cluster unless it names one. @param {Record<string, string>} settings */
export const linkTo = (settings) => `#${query({ cluster: setting("cluster"), ...settings })}`;

/** Changes the address without leaving the view. @param {Record<string, string>} changes */
export function remember(changes) {
  const now = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  history.replaceState(history.state, "", `#${query({ ...now, ...changes })}`);
}

/** Leaves out what is empty. @param {Record<string, string>} values */
export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "")).toString();
}
