// What a model is asked for: a class, where none is the favourable one, or for a regressor a range of amounts.

import { fill } from "../lib/dom.js";
import { exact, interval } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { Problem } from "../lib/problem.js";
import { intervalField, options, selectField } from "./fields.js";

const INSIDE = "inside";

export const amountField = (value = []) =>
  intervalField({
    name: "target_range",
    kind: "amount",
    label: "Amount to reach",
    hint: "Leave an end empty for no limit.",
    value,
    optional: true,
  });

export function readAmount(field) {
  const ends = field.read();
  if (ends.every((end) => end === null)) throw new Problem("Enter at least one end.", "target_range");
  return ends;
}

/** With `unnamed`, the words for leaving the goal to the files. */
export function goalFields(unnamed) {
  const [target, amount] = [selectField({ name: "target", label: "Decision to reach" }), amountField()];
  let keptAs = null;
  amount.element.addEventListener("input", () => remember(keptAs, amount.typed()));
  return {
    element: [target.element, amount.element],
    setModel({ id, classes, favourable, regressor, target_range: range }) {
      fill(target.select, unnamed && options([["", unnamed]]), options(classes.map((name) => [name, name])));
      target.select.value = unnamed ? "" : (favourable ?? classes.at(-1));
      keptAs = `amount:${id}`;
      amount.write(recall(keptAs) ?? range ?? []);
      amount.element.hidden = !(regressor || range);
      target.element.hidden = !amount.element.hidden || (!unnamed && favourable !== null);
    },
    read() {
      if (amount.element.hidden) return { target: target.read() };
      if (unnamed && amount.read().every((end) => end === null)) return {};
      return { target: unnamed ? "" : INSIDE, range: readAmount(amount) };
    },
  };
}

/** A goal as the entries of a record's form. */
export const goalEntries = ({ target, range }) => ({
  target,
  target_range: range && `${range[0] ?? "-inf"} ${range[1] ?? "inf"}`,
});

export function amountInWords([low, high]) {
  if (low === null) return `${exact(high)} or less`;
  return high === null ? `${exact(low)} or more` : interval([low, high]);
}
