// The applicant: a bundled example or typed values, and the features that a plan must leave alone.

import { fill, h, s } from "../lib/dom.js";
import { capital, exact, interval } from "../lib/format.js";
import { isNumeric } from "../lib/noise.js";
import { clearErrors, field, numberInput, options, readNumber, selectField } from "../ui/fields.js";

const OWN = "own";
const DIRECTIONS = { none: "cannot change", up: "can only rise", down: "can only fall" };

export function applicantFields() {
  const chooser = selectField({ name: "point", label: "Applicant" });
  const list = h("div", { class: "features" });
  const hint = h("p", { class: "hint" });
  const open = matchMedia("(min-width: 56rem)").matches;
  const values = h("details", { class: "more", open }, h("summary", {}, "Values and locks"), hint, list);
  let [examples, rows] = [[], []];

  function showExample() {
    const example = examples[chooser.read()];
    if (example) for (const row of rows) row.write(example.point[row.name]);
    else values.open = true;
    clearErrors(list);
  }

  /** Values carry over to features of the same name, as when a retrained model is uploaded. */
  function setModel(model) {
    const typed = new Map(rows.map((row) => [row.name, row.text()]));
    examples = model.examples;
    rows = model.features.map(featureRow);
    for (const row of rows) if (typed.has(row.name)) row.write(typed.get(row.name));
    const choices = examples.map(({ id }, at) => [at, `Invented applicant ${id}`]);
    const codes = [...new Set(model.features.flatMap((feature) => feature.codes))].map(exact).join(", ");
    fill(chooser.select, options([...choices, [OWN, "Values that I enter"]]));
    fill(hint, "Lock a value to keep plans from changing it.", codes && ` Codes for “no data”: ${codes}.`);
    fill(
      list,
      rows.map((row) => row.element),
    );
    showExample();
  }

  function read() {
    return {
      point: Object.fromEntries(rows.map((row) => [row.name, row.read()])),
      limits: Object.fromEntries(rows.filter((row) => row.locked()).map((row) => [row.name, { change: "none" }])),
    };
  }

  chooser.select.addEventListener("change", showExample);
  list.addEventListener("input", (event) => {
    if (event.target.type !== "checkbox") chooser.select.value = OWN;
  });
  return { chooser: chooser.element, values, setModel, read };
}

function featureRow(feature) {
  const [name, label, fixed] = [`feature:${feature.name}`, capital(feature.label), feature.change === "none"];
  const levels = feature.values.map((value) => [String(value), String(value)]);
  const input = isNumeric(feature) ? numberInput("") : h("select", {}, options(levels));
  const lock = h("input", { type: "checkbox", "aria-label": `Lock ${feature.label}`, checked: fixed, disabled: fixed });
  const body = [input, h("span", { class: "lock" }, lock, padlock())];
  return {
    name: feature.name,
    element: field({ name, label, hint: limitsInWords(feature), kind: "feature" }, input, body),
    locked: () => lock.checked && !fixed,
    text: () => input.value,
    write: (value) => (input.value = value),
    read: () => (isNumeric(feature) ? readNumber(input, name, { optional: feature.missing }) : (feature.values[input.selectedIndex] ?? null)),
  };
}

function limitsInWords({ range, change, max_change: most }) {
  const limit = most != null && change !== "none" && `by ${exact(most)} at most`;
  const move = [DIRECTIONS[change] ?? (limit && "can move"), limit].filter(Boolean).join(" ");
  return [range && interval(range), move].filter(Boolean).join(" · ");
}

const padlock = () =>
  s(
    "svg",
    { viewBox: "0 0 20 20", "aria-hidden": "true" },
    s("path", { class: "shut", d: "M6.5 9V6.5a3.5 3.5 0 0 1 7 0V9" }),
    s("path", { class: "open", d: "M6.5 9V5a3.5 3.5 0 0 1 7-.3" }),
    s("rect", { x: 4, y: 9, width: 12, height: 8, rx: 1.5 }),
  );
