// A plan's changes as steps. All that time alone brings about is one step: waiting.

import { count } from "./format.js";

const DUST = 1e-9;

/** The names of the features that reach their new value by the plan's `wait` alone. */
export function waitedFor({ features }, { wait, changes }) {
  const arrives = ({ name, with_time: rate, range }) => {
    const { from, to } = changes[name];
    return Math.abs(Math.min(from + wait * rate, range?.[1] ?? Infinity) - to) < DUST;
  };
  const ageing = features.filter((one) => wait && one.with_time && Object.hasOwn(changes, one.name));
  return ageing.filter(arrives).map(({ name }) => name);
}

export const stepCount = (model, plan) =>
  Object.keys(plan.changes).length - waitedFor(model, plan).length + (plan.wait ? 1 : 0);

export const waitInWords = ({ time_unit: unit }, { wait }) => `Wait ${count(wait, unit.replace(/s$/, ""))}`;
