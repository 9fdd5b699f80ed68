// Numbers and words for people. A figure that states a guarantee is rounded towards its safe side.

const DUST = 1e-9;
/** Where a sum should be 0, floats leave about this much. */
const NOTHING = 1e-12;

/** A value exactly as it was proved. Null is a missing one. */
export const exact = (value) => String(value ?? "missing").replace(/^-(?=\d)/, "−");

/** To a few significant digits, with every digit before the point. */
export const rounded = (value, digits = 3) => roundedBy(Math.round, value, digits);
export const roundedDown = (value, digits = 3) => roundedBy((scaled) => Math.floor(scaled + DUST), value, digits);
export const roundedUp = (value, digits = 3) => roundedBy((scaled) => Math.ceil(scaled - DUST), value, digits);

function roundedBy(round, value, digits) {
  if (typeof value !== "number") return exact(value);
  if (Math.abs(value) < NOTHING) return "0";
  const scale = 10 ** Math.min(300, Math.max(0, digits - 1 - Math.floor(Math.log10(Math.abs(value)))));
  return exact(withoutDust(round(value * scale) / scale));
}

export const withoutDust = (value) => Number(value.toPrecision(14));

export const clamp = (value, [low, high]) => Math.min(high, Math.max(low, value));

/** As in the reports: only none is 0%, only all is 100%, and an exact half goes to the even digit. */
export function percent(part, whole = 1) {
  const share = (100 * part) / whole;
  if (!whole) return "–";
  if (share > 0 && share < 0.05) return "<0.1%";
  if (share >= 99.95 && share < 100) return ">99.9%";
  return `${Number((share % 1 === 0.25 ? share - 0.05 : share).toFixed(1))}%`;
}

export const grouped = (number) => number.toLocaleString("en");

export const count = (number, one, many = `${one}s`) => `${grouped(number)} ${number === 1 ? one : many}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => capital(text) + (/[.?!]$/.test(text) ? "" : ".");

export const quoted = (name) => (name == null ? "a tie" : `“${name}”`);

export const interval = ([low, high]) => (low === high ? exact(low) : `${exact(low)} to ${exact(high)}`);
