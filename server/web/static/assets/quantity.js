// Reads a count or a rate as people type it. What could mean two things is refused, with the reason.

const POWERS = new Map(Object.entries({ "": 0, k: 3, thousand: 3, m: 6, mn: 6, million: 6, millions: 6, bn: 9, billion: 9, billions: 9 }));
const PERIODS = [
  { names: /^(s|secs?|seconds?)$/, seconds: 1 },
  { names: /^(m|mins?|minutes?)$/, seconds: 60 },
  { names: /^(h|hrs?|hours?)$/, seconds: 3600 },
  { names: /^(d|days?)$/, seconds: 86400 },
];

const QUANTITY = /^\+?(?<digits>[\d.](?:[\d.,_ ]*[\d.])?)(?:e(?<exponent>[+-]?\d{1,3}))? ?(?<scale>[a-z]*?)(?: ?(?:records?|messages?|msgs?|events?))?(?:(?: ?\/ ?| per | an? )(?<period>[a-z]+))?$/;
const DIGITS = /^(\d+\.?\d*|\.\d+|[1-9]\d{0,2}([,_ ])\d{3}(\2\d{3})*(\.\d+)?)$/;

/** @param {string} typed @param {string} examples */
function read(typed, examples) {
  const text = typed.trim().replace(/\s+/g, " ").toLowerCase();
  if (/^[-−]/.test(text)) throw new RangeError("This cannot be negative.");
  const { digits = "", exponent = "0", scale = "", period } = QUANTITY.exec(text)?.groups ?? {};
  const power = POWERS.get(scale);
  if (digits === "" || power === undefined) throw new RangeError(`This was not understood. Write a figure such as ${examples}.`);
  if (!DIGITS.test(digits)) throw new RangeError("Write decimals with a point, as in 0.5, and thousands as in 1,200.");
  // As text, since 1.1 × 1000 is not whole in binary.
  const value = Number(`${digits.replace(/[,_ ]/g, "")}e${Number(exponent) + power}`);
  if (value > Number.MAX_SAFE_INTEGER) throw new RangeError("This is too large.");
  return { value, period, pointedThousands: scale === "" && exponent === "0" && /^[1-9].*\.\d{3}$/.test(digits) };
}

/** @param {string} typed */
export function readCount(typed) {
  const { value, period, pointedThousands } = read(typed, "1,200 or 1.2k or 1M");
  if (period) throw new RangeError("This is a count, not a rate.");
  // In much of the world, 1.000 is a thousand.
  if (!Number.isInteger(value) || pointedThousands) throw new RangeError("This must be a whole number. Write thousands as in 1,200.");
  return value;
}

/** Gives records a second. @param {string} typed */
export function readRate(typed) {
  const { value, period = "s", pointedThousands } = read(typed, "500, 1.2k or 30000/min");
  if (pointedThousands) throw new RangeError("This could mean two things. Write thousands as in 1,500, or a fraction as in 1.5.");
  const per = PERIODS.find(({ names }) => names.test(period));
  if (!per) throw new RangeError("A rate can be per second, minute, hour or day, as in 30000/min.");
  return value / per.seconds;
}
