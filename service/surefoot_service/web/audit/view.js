// The Audit view: put another tool's explanations to the proof, and verify certificates.

import { formOf, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { deltaField } from "../ui/delta.js";
import { fileField } from "../ui/drop.js";
import { checkField, field, moreOptions, selectField } from "../ui/fields.js";
import { modelPicker } from "../ui/models.js";
import { actionButton, actions } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { workspace } from "../ui/workspace.js";
import { exampleFiles } from "./example.js";
import { auditHistory } from "./history.js";
import { follow } from "./progress.js";
import { verifyCard } from "./verify.js";

const KINDS = [
  ["", "As the file says"],
  ["counterfactual", "Plans (counterfactuals)"],
  ["semifactual", "“Even if” statements (semi-factuals)"],
];

export async function auditView() {
  const delta = deltaField();
  const picker = await modelPicker({ kind: "tabular", initial: "heloc", onChange: delta.setModel });
  const explanations = fileField({
    name: "explanations",
    label: "Explanations",
    hint: "A table such as CSV or Excel, or JSON from Alibi or DiCE.",
  });
  const originals = fileField({
    name: "originals",
    label: "Applicants",
    hint: "The people explained, matched by id. Needed unless the explanations hold them.",
  });
  const repair = checkField({ name: "repair", label: "Find a proved plan for each failure" });
  const kind = selectField({ name: "kind", label: "Kind of explanation", choices: KINDS });
  const scaler = fileField({ name: "scaler", label: "Scaler", hint: "For explanations in scaled units." });
  const by = h("input", { type: "text" });
  const byField = field({ name: "by", label: "Column to break the figures down by" }, by);
  const history = auditHistory(open);

  const read = () =>
    formOf({
      model: picker.read().id,
      explanations: explanations.required(),
      originals: originals.files(),
      delta: delta.read(),
      repair: repair.read(),
      kind: kind.read(),
      scaler: scaler.files(),
      by: by.value.trim(),
    });

  /** A job of its own, so that "Try again" after a lost connection does not start the audit twice. */
  function open(id) {
    view.run("Opening the audit…", (signal, show) => follow(id, signal, show, history.refresh));
  }

  async function auditExample() {
    const files = await exampleFiles(picker.read());
    explanations.write([files.explanations]);
    originals.write([files.originals]);
    view.submit();
  }

  delta.setModel(picker.read());
  const view = workspace({
    title: "Audit explanations from any tool",
    lead: "See how many survive small errors and why the others fail, with a record that a regulator can check again.",
    fields: [picker.element, explanations.element, originals.element, delta.element, repair.element],
    action: "Start the audit",
    below: moreOptions(kind.element, scaler.element, byField),
    intro: empty(
      "No audit open",
      h("p", {}, "Drop in a file of explanations and a file of the applicants whom they are for."),
      h("p", {}, "Nothing at hand? The example holds plans for invented applicants, made with varying room for error."),
      actions(actionButton("Audit an example", auditExample)),
    ),
    after: [verifyCard(), history.element],
    busy: "Reading the files…",
    read,
    answer: async (form, signal) => open((await post("/audits", form, signal)).id),
  });
  return view.element;
}
