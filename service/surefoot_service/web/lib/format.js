// Numbers and words for people. A figure that states a guarantee is rounded towards its safe side.

const DUST = 1e-9;

/** A value exactly as it was proved. */
export const exact = (value) => String(value).replace(/^-(?=\d)/, "−");

/** To a few significant digits, with every digit before the point. */
export const rounded = (value, digits = 3) => roundedBy(Math.round, value, digits);
export const roundedDown = (value, digits = 3) => roundedBy((scaled) => Math.floor(scaled + DUST), value, digits);
export const roundedUp = (value, digits = 3) => roundedBy((scaled) => Math.ceil(scaled - DUST), value, digits);

function roundedBy(round, value, digits) {
  if (typeof value !== "number" || value === 0) return exact(value);
  const scale = 10 ** Math.min(300, Math.max(0, digits - 1 - Math.floor(Math.log10(Math.abs(value)))));
  return exact(withoutDust(round(value * scale) / scale));
}

export const withoutDust = (value) => Number(value.toPrecision(14));

export const clamp = (value, [low, high]) => Math.min(high, Math.max(low, value));

/** A share that is never shown as 100% unless it is. */
export const percent = (share) => `${roundedDown(100 * share)}%`;

export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => capital(text) + (/[.?!]$/.test(text) ? "" : ".");

export const quoted = (name) => (name == null ? "a tie" : `“${name}”`);

export const interval = ([low, high]) => (low === high ? exact(low) : `${exact(low)} to ${exact(high)}`);
