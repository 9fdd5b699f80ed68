// An applicant's values, and the features that a plan must leave alone. Edits and locks belong to the person.

import { fill, h, s } from "../lib/dom.js";
import { capital, exact, interval } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { holdsCode, isNumeric } from "../lib/noise.js";
import { Problem } from "../lib/problem.js";
import { labelled, withoutFlags } from "../lib/words.js";
import { clearErrors, field, numberInput, options, readNumber } from "../ui/fields.js";
import { peopleFields } from "./people.js";

const DIRECTIONS = { none: "cannot change", up: "can only rise", down: "can only fall" };
/** As on the server: how far a number may be past the end of a range, or from a whole number. */
const DUST = 1e-4;

export function applicantFields() {
  const people = peopleFields(show);
  const list = h("div", { class: "features" });
  const hint = h("p", { class: "hint" });
  const undo = h("button", { type: "button", class: "link", onclick: undoEdits }, "Undo my edits");
  const open = matchMedia("(min-width: 56rem)").matches;
  const values = h("details", { class: "more", open }, h("summary", {}, "Values and locks"), hint, undo, list);
  let [described, person, rows, edits, locks] = [null, null, [], new Map(), new Map()];

  const isEdited = () => "id" in person && rows.some((row) => edits.has(row.name));

  function show(chosen) {
    person = chosen;
    [edits, locks] = (recall(person.key) ?? [[], []]).map((entries) => new Map(entries));
    for (const { name, input, lock, fixed } of rows) {
      input.value = edits.get(name) ?? (Object.hasOwn(person.point, name) ? (person.point[name] ?? "") : "");
      lock.checked = fixed || Boolean(locks.get(name));
    }
    if (!("id" in person) && !people.isReading()) values.open = true;
    undo.hidden = !isEdited();
    clearErrors(list);
  }

  function keep() {
    remember(person.key, [[...edits], [...locks]]);
    remember("applicant", person.key);
    undo.hidden = !isEdited();
  }

  function undoEdits() {
    edits.clear();
    keep();
    show(person);
    list.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function setModel(model) {
    described = model;
    rows = model.features.map(featureRow);
    for (const { name, input, lock } of rows) {
      input.addEventListener("input", () => keep(edits.set(name, input.value)));
      lock.addEventListener("input", () => keep(locks.set(name, lock.checked)));
    }
    const codes = [...new Set(model.features.flatMap((feature) => feature.codes))].map(exact).join(", ");
    fill(hint, "Lock a value to keep plans from changing it.", codes && ` Codes for “no data”: ${codes}.`);
    fill(
      list,
      rows.map((row) => row.element),
    );
    people.setModel(model);
  }

  function read() {
    if (people.isReading()) throw new Problem("The table is still being read.", "point");
    if (person.error && !isEdited()) throw new Problem(labelled(described, withoutFlags(person.error)), "point");
    const locked = rows.filter((row) => row.lock.checked && !row.fixed);
    return {
      who: "id" in person ? `${person.name}${isEdited() ? ", with your edits" : ""}` : "The values that you entered",
      id: person.id,
      point: Object.fromEntries(rows.map((row) => [row.name, row.read()])),
      limits: Object.fromEntries(locked.map((row) => [row.name, { change: "none" }])),
    };
  }

  return { chooser: people.element, encoding: people.encoding, values, setModel, read };
}

function featureRow(feature) {
  const [name, label] = [`feature:${feature.name}`, capital(feature.label)];
  const fixed = feature.change === "none" && !feature.with_time;
  const levels = [
    ["", feature.missing ? "Missing" : "Choose…"],
    ...feature.values.map((value) => [value, String(value)]),
  ];
  const input = isNumeric(feature)
    ? numberInput("", { placeholder: feature.missing && "missing" })
    : h("select", {}, options(levels));
  const lock = h("input", { type: "checkbox", "aria-label": `Lock ${feature.label}`, disabled: fixed });
  const body = [input, h("span", { class: "lock" }, lock, padlock())];
  const element = field({ name, label, hint: limitsInWords(feature), kind: "feature" }, input, body);
  const read = () => (isNumeric(feature) ? readAmount : readLevel)(feature, input, name);
  return { name: feature.name, element, input, lock, fixed, read };
}

function readAmount(feature, input, name) {
  const value = readNumber(input, name, { optional: feature.missing });
  if (holdsCode(feature, value)) return value;
  const { range, type } = feature;
  const fault =
    (range && (value < range[0] - DUST || value > range[1] + DUST) && `Enter a number from ${interval(range)}.`) ||
    (type === "integer" && Math.abs(value - Math.round(value)) > DUST && "Enter a whole number.");
  if (fault) throw new Problem(fault, name);
  return value;
}

function readLevel({ values, missing }, { selectedIndex }, name) {
  if (selectedIndex < (missing ? 0 : 1)) throw new Problem("Choose a value.", name);
  return values[selectedIndex - 1] ?? null;
}

function limitsInWords({ range, change, max_change: most, protected: isProtected, with_time: rate }) {
  const limit = most != null && change !== "none" && `by ${exact(most)} at most`;
  const move = [DIRECTIONS[change] ?? (limit && "can move"), limit].filter(Boolean).join(" ");
  const moving = rate ? ["grows with time", change !== "none" && move] : [isProtected ? "protected" : move];
  return [range && interval(range), ...moving].filter(Boolean).join(" · ");
}

const padlock = () =>
  s(
    "svg",
    { viewBox: "0 0 20 20", "aria-hidden": "true" },
    s("path", { class: "shut", d: "M6.5 9V6.5a3.5 3.5 0 0 1 7 0V9" }),
    s("path", { class: "open", d: "M6.5 9V5a3.5 3.5 0 0 1 7-.3" }),
    s("rect", { x: 4, y: 9, width: 12, height: 8, rx: 1.5 }),
  );
