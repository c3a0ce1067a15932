// Times of day, in the browser's own zone.

const DAY = 86400;
const TICK_SECONDS = [1, 5, 15, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 4 * DAY];
const MOST_TICKS = 8;

const dayOnly = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric" });
const toTheMinute = new Intl.DateTimeFormat("en-US", { timeStyle: "short", hourCycle: "h23" });
const toTheSecond = new Intl.DateTimeFormat("en-US", { timeStyle: "medium", hourCycle: "h23" });
const withZone = new Intl.DateTimeFormat("en-US", { timeZoneName: "short" });

/** @param {string} timestamp */
export const secondsOf = (timestamp) => Date.parse(timestamp) / 1000;

/** @param {number} seconds */
export const dayAndTime = (seconds) => `${dayOnly.format(seconds * 1000)} ${toTheSecond.format(seconds * 1000)}`;

export const zone = () => withZone.formatToParts().find(({ type }) => type === "timeZoneName")?.value;

/** Round times for an axis. Midnight is named by its date. @param {number} from @param {number} to */
export function ticks(from, to) {
  const every = TICK_SECONDS.find((seconds) => (to - from) / seconds <= MOST_TICKS) ?? to - from;
  // Rounding is done on the wall clock's figures, so that it survives a change to summer time.
  const offset = (/** @type {number} */ time) => new Date(time * 1000).getTimezoneOffset() * 60;
  const found = [];
  for (let wall = Math.ceil((from - offset(from)) / every) * every; wall <= to - offset(to); wall += every) {
    const time = wall + offset(wall + offset(wall));
    const format = every < 60 ? toTheSecond : wall % DAY === 0 ? dayOnly : toTheMinute;
    found.push({ time, text: format.format(time * 1000) });
  }
  return found;
}
