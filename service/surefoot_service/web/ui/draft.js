// A drafted feature file as a form. What the form does not show, such as costs, stays as it was drafted.

import { h } from "../lib/dom.js";
import { save } from "../lib/files.js";
import { interval } from "../lib/format.js";
import { isNumeric } from "../lib/noise.js";
import { toml } from "../lib/toml.js";
import { dialog } from "./dialog.js";
import { checkField, field, intervalField, readNumber, selectField, textField } from "./fields.js";
import { amountField, readAmount } from "./goal.js";
import { actionButton, actions } from "./parts.js";
import { warnings } from "./states.js";

const FILE = "features.toml";
const CHANGES = { any: "Freely", none: "Not at all", up: "Only up", down: "Only down" };
const WAITING = "time";

/**
 * Gives a function that opens the form, with every correction so far. That resolves with what
 * `register(file, signal)` gives for the corrected file, or with null.
 */
export function draftForm({ tables, warnings: doubts }) {
  const goal = tables.model.target_range ? amountGoal(tables.model) : classGoal(tables.model);
  const features = tables.feature.map(featureFields);
  const rules = h(
    "textarea",
    { rows: 4, spellcheck: "false" },
    (tables.rule ?? []).map((rule) => rule.require).join("\n"),
  );
  const hint = "One a line, in the columns’ names, such as: debt <= income, or change(savings) <= 500.";

  function text() {
    const rule = rules.value
      .split("\n")
      .map((line) => ({ require: line.trim() }))
      .filter((one) => one.require);
    return toml({ ...tables, model: goal.read(), feature: features.map((one) => one.read()), rule });
  }

  const fields = [
    h(
      "p",
      {},
      "These are guesses from the table. Data cannot show what a person is able to change, and every proof rests on what you save here.",
    ),
    warnings(doubts),
    goal.element,
    features.map((one) => one.element),
    field({ name: "rules", label: "Rules that every plan must obey", hint }, rules),
    h(
      "p",
      { class: "remark" },
      "For what this form lacks, such as costs or an encoding, edit the file and upload it with the model.",
    ),
    actions(actionButton("Download the feature file", () => save(FILE, text()))),
  ];
  return (register) =>
    dialog({
      title: "Check the draft",
      wide: true,
      fields,
      action: "Save the model",
      submit: (signal) => register(new File([text()], FILE), signal),
    });
}

function amountGoal(model) {
  const amount = amountField(model.target_range);
  return { element: amount.element, read: () => ({ ...model, target_range: readAmount(amount) }) };
}

function classGoal(model) {
  const names = model.classes.map((value, at) =>
    textField({ name: `class:${at}`, label: `Name of class ${value}`, value }),
  );
  const choices = [["", "None"], ...model.classes.map((name, at) => [at, name])];
  const hint = "What applicants want. If the model predicts default, it is the other class.";
  const favourable = selectField({ name: "favourable", label: "Favourable class", hint, choices });
  const named = (at) => names[at].read() || model.classes[at];
  favourable.select.selectedIndex = model.classes.indexOf(model.favourable) + 1;
  names.forEach(({ input }, at) =>
    input.addEventListener("input", () => (favourable.select.options[at + 1].text = named(at))),
  );
  return {
    element: h(
      "div",
      { class: "drafted" },
      names.map((name) => name.element),
      favourable.element,
    ),
    read: () => ({
      ...model,
      classes: names.map((_, at) => named(at)),
      favourable: favourable.read() ? named(favourable.read()) : null,
    }),
  };
}

function featureFields(drafted) {
  const { name, type = "real", range, plan_range: usual, with_time: rate } = drafted;
  const label = textField({ name: `label:${name}`, label: "Shown as", value: drafted.label ?? name });
  const ways = [
    ...Object.entries(CHANGES).slice(0, type === "category" ? 2 : undefined),
    ...(rate ? [[WAITING, "Only with time"]] : []),
  ];
  const change = selectField({ name: `change:${name}`, label: "Can change", choices: ways });
  const hint = usual && `If you leave it, plans keep to ${interval(usual)}.`;
  const ends =
    range && isNumeric({ type }) && intervalField({ name: `range:${name}`, label: "Range", hint, value: range });
  const codes =
    isNumeric({ type }) &&
    textField({ name: `codes:${name}`, label: "Codes for “no data”", value: (drafted.codes ?? []).join(" ") });
  const guarded = checkField({
    name: `protected:${name}`,
    label: "Protected by law",
    checked: Boolean(drafted.protected),
  });
  const way = rate && (drafted.change ?? "none") === "none" ? WAITING : (drafted.change ?? "any");
  const lock = () => (change.select.disabled = guarded.read());
  change.select.value = drafted.protected ? "none" : way;
  guarded.element.addEventListener("input", lock);
  lock();

  function read() {
    const chosen = guarded.read() ? "none" : change.read();
    const bounds = ends ? ends.read() : range;
    return {
      ...drafted,
      label: label.read() || null,
      change: chosen === WAITING ? "none" : chosen,
      with_time: chosen === "none" ? null : rate,
      protected: guarded.read() || null,
      range: bounds,
      codes: codes ? readCodes(codes.read(), `codes:${name}`) : drafted.codes,
      plan_range: String(bounds) === String(range) ? usual : null,
    };
  }

  const parts = h(
    "div",
    { class: "drafted" },
    label.element,
    change.element,
    ends?.element,
    codes?.element,
    guarded.element,
  );
  return { element: h("fieldset", {}, h("legend", {}, name), parts), read };
}

function readCodes(text, name) {
  const codes = text
    .split(/[,;]?\s+|;/)
    .filter(Boolean)
    .map((value) => readNumber({ value }, name));
  return codes.length ? codes : null;
}
