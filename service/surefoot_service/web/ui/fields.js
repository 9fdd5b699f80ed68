// Labelled controls. Each has the API's name for it, so that a problem can be shown at the field concerned.

import { fill, h, newId } from "../lib/dom.js";
import { Problem } from "../lib/problem.js";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** `control` gets the label, the hint and any error. `body` is what is laid out, where that is more than the control. */
export function field({ name, label, hint, kind = "" }, control, body = control) {
  const id = (control.id = newId());
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  return h(
    "div",
    { class: `field ${kind}`, "data-field": name, "data-control": id },
    h("label", { for: id }, label),
    body,
    h("p", { class: "hint", id: `${id}-hint` }, hint),
    h("p", { class: "error", id: `${id}-error`, role: "alert" }),
  );
}

/** Show a problem at its field, and go there. False if `form` has no such field. */
export function showAtField(form, problem) {
  const fields = [...form.querySelectorAll("[data-field]")].filter((element) => !element.hidden);
  const named = (name) => fields.find((element) => element.dataset.field === name);
  const found = problem.field && (named(problem.field) ?? named(`feature:${problem.field}`));
  if (!found) return false;
  const control = document.getElementById(found.dataset.control);
  fill(found.querySelector(".error"), problem.message);
  found.closest("details")?.setAttribute("open", "");
  control.setAttribute("aria-invalid", "true");
  control.focus({ preventScroll: true });
  found.scrollIntoView({ block: "nearest" });
  return true;
}

export function clearErrors(within) {
  for (const error of within.querySelectorAll(".error")) fill(error);
  for (const control of within.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

/** A text box, since a number box hides from the page what was typed wrongly. */
export const numberInput = (value, attributes) =>
  h("input", { type: "text", class: "number", value, autocomplete: "off", spellcheck: "false", ...attributes });

/** The number in `input`, or a Problem at the field `name`. */
export function readNumber(input, name, { min = -Infinity, max = Infinity, whole = false, optional = false } = {}) {
  const text = input.value.trim().replace("−", "-");
  if (!text && optional) return null;
  const value = NUMBER.test(text) ? Number(text) : NaN;
  const fault =
    (text.includes(",") && "Use a point for decimals, and no commas.") ||
    (!Number.isFinite(value) && "Enter a number.") ||
    (whole && !Number.isInteger(value) && "Enter a whole number.") ||
    (value < min && `Enter ${min} or more.`) ||
    (value > max && `Enter ${max} or less.`);
  if (fault) throw new Problem(fault, name);
  return value;
}

export function numberField({ value, limits, ...labels }) {
  const input = numberInput(value, { inputmode: "decimal" });
  return { element: field(labels, input), input, read: () => readNumber(input, labels.name, limits) };
}

export const timeoutField = (value) =>
  numberField({ name: "timeout", label: "Time limit (seconds)", value, limits: { min: 0, max: 600 } });

/** Two boxes, for the ends of an interval. If it is `optional`, an empty one is null. */
export function intervalField({ value, optional = false, ...labels }) {
  const inputs = ["from", "to"].map((end, at) => numberInput(value[at], { "aria-label": `${labels.label} ${end}` }));
  return {
    element: field(labels, inputs[0], h("div", { class: "row" }, inputs[0], "to", inputs[1])),
    typed: () => inputs.map((input) => input.value),
    write: (ends) => inputs.forEach((input, at) => (input.value = ends[at] ?? "")),
    read() {
      const [low, high] = inputs.map((input) => readNumber(input, labels.name, { optional }));
      if ((low ?? -Infinity) > (high ?? Infinity))
        throw new Problem(`The range is reversed: ${low} is above ${high}. Swap them.`, labels.name);
      return [low, high];
    },
  };
}

/** `choices` are [value, text] pairs. */
export const options = (choices) => choices.map(([value, text]) => h("option", { value }, text));

export function selectField({ choices = [], ...labels }) {
  const select = h("select", {}, options(choices));
  return { element: field(labels, select), select, read: () => select.value };
}

export function textField({ value, ...labels }) {
  const input = h("input", { type: "text", value, autocomplete: "off" });
  return { element: field(labels, input), input, read: () => input.value.trim() };
}

export const encodingField = () =>
  textField({ name: "encoding", label: "Encoding", hint: "Such as cp1250. Only if a table’s letters come out wrong." });

export function checkField({ checked = false, ...labels }) {
  const input = h("input", { type: "checkbox", checked });
  return { element: field({ ...labels, kind: "check" }, input), read: () => input.checked };
}

export const moreOptions = (...fields) =>
  h("details", { class: "more" }, h("summary", {}, "More options"), h("div", { class: "stack" }, fields));
