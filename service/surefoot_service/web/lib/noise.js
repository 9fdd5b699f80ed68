// What noise of size δ means for a model's features, in numbers and in words.

import { capital, withoutDust } from "./format.js";

const CODE_TOLERANCE = 1e-4;

export const isNumeric = (feature) => feature.type === "real" || feature.type === "integer";

export const holdsCode = (feature, value) =>
  value === null || feature.codes.some((code) => Math.abs(value - code) <= CODE_TOLERANCE);

/** [min(v, max(v − δ·s, min)), max(v, min(v + δ·s, max))], or null where noise leaves the value alone. */
export function band(feature, value, delta) {
  const reach = isNumeric(feature) && !holdsCode(feature, value) ? delta * feature.noise : 0;
  if (!reach) return null;
  const [min, max] = [feature.range?.[0] ?? -Infinity, feature.range?.[1] ?? Infinity];
  return [Math.min(value, Math.max(value - reach, min)), Math.max(value, Math.min(value + reach, max))];
}

/** Completes "off by up to …". */
export function noiseSize(model, delta) {
  const numbers = model.features.filter(isNumeric);
  if (numbers.length && numbers.every(({ range, noise }) => range && noise === range[1] - range[0])) {
    return `${withoutDust(100 * delta)}% of its range`;
  }
  return numbers.every(({ noise }) => noise === 1) ? `${delta}` : `${delta} times its noise scale`;
}

/** A sentence on the values that noise leaves alone, if `point` has any. */
export function takenAsExact({ features }, point) {
  const kinds = [
    features.some((one) => point[one.name] !== null && holdsCode(one, point[one.name])) && "codes for “no data”",
    Object.values(point).includes(null) && "missing values",
    !features.every(isNumeric) && "categories",
    features.some((feature) => isNumeric(feature) && !feature.noise) && "numbers with a noise scale of 0",
  ].filter(Boolean);
  return kinds.length ? `${capital(new Intl.ListFormat("en-GB").format(kinds))} are taken as exact.` : "";
}

/** Completes "… holds". `noise` is "all" or "changed". */
export function underNoise(model, delta, noise = "all") {
  if (delta === 0) return "for the exact numbers, with no room for error";
  const which = noise === "changed" ? "every number that changes" : "every number";
  return `even if ${which} is off by up to ${noiseSize(model, delta)}`;
}
