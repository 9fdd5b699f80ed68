// The Audit view: put another tool's explanations to the proof, and verify certificates.

import { h } from "../lib/dom.js";
import { recordView } from "../records/view.js";
import { deltaField } from "../ui/delta.js";
import { fileField } from "../ui/drop.js";
import { checkField, encodingField, moreOptions, selectField, textField } from "../ui/fields.js";
import { goalEntries, goalFields } from "../ui/goal.js";
import { describeIfThere, modelPicker } from "../ui/models.js";
import { actionButton, actions, card } from "../ui/parts.js";
import { empty, load } from "../ui/states.js";
import { curve } from "./curve.js";
import { exampleFiles } from "./example.js";
import { failingRows } from "./rows.js";
import { summaryCard } from "./summary.js";
import { verifyCard } from "./verify.js";

const KINDS = [
  ["", "As the file says"],
  ["counterfactual", "Plans (counterfactuals)"],
  ["semifactual", "“Even if” statements (semi-factuals)"],
];

export async function auditView() {
  const [delta, goal, encoding] = [deltaField(), goalFields("As the files say"), encodingField()];
  const picker = await modelPicker({ kind: "tabular", initial: "heloc", shared: true, onChange: setModel });
  const explanations = fileField({
    name: "explanations",
    label: "Explanations",
    hint: "A table such as CSV or Excel, or JSON from Alibi or DiCE.",
  });
  const originals = fileField({
    name: "originals",
    label: "Applicants",
    hint: "The people explained, matched by id. Without them, nothing is tested for being doable.",
  });
  const repair = checkField({ name: "repair", label: "Find a proved plan for each failure" });
  const kind = selectField({ name: "kind", label: "Kind of explanation", choices: KINDS });
  const scaler = fileField({ name: "scaler", label: "Scaler", hint: "For explanations in scaled units." });
  const trust = checkField({ name: "trust_units", label: "Trust the units", hint: "Even if the values look scaled." });
  const by = textField({ name: "by", label: "Column to break the figures down by" });

  const read = () => ({
    model: picker.read().id,
    explanations: explanations.required(),
    originals: originals.files(),
    delta: delta.read(),
    repair: repair.read(),
    ...goalEntries(goal.read()),
    kind: kind.read(),
    scaler: scaler.files(),
    trust_units: trust.read(),
    by: by.read(),
    encoding: encoding.read(),
  });

  function setModel(model) {
    delta.setModel(model);
    goal.setModel(model);
  }

  async function auditExample(signal) {
    const files = await exampleFiles(picker.read(), signal);
    explanations.write([files.explanations]);
    originals.write([files.originals]);
    view.submit();
  }

  setModel(picker.read());
  const view = recordView({
    kind: "audit",
    title: "Audit explanations from any tool",
    lead: "See how many survive small errors and why the others fail, with a record that a regulator can check again.",
    fields: [picker.element, explanations.element, originals.element, delta.element, repair.element],
    below: moreOptions(goal.element, kind.element, scaler.element, trust.element, by.element, encoding.element),
    intro: empty(
      "No audit open",
      h("p", {}, "Drop in a file of explanations and a file of the applicants whom they are for."),
      h("p", {}, "Nothing at hand? The example holds plans for invented applicants, made with varying room for error."),
      actions(actionButton("Audit an example", auditExample)),
    ),
    after: verifyCard(),
    read,
    finished,
  });
  return view.element;
}

async function finished(audit, signal, show) {
  const rows = h("div", { class: "stack" });
  show(summaryCard(audit), card("How much error they survive", curve(audit.summary)), card("Failing rows", rows));
  const read = async (until) => failingRows(audit, await describeIfThere(audit.model, until), until);
  await load(rows, "Reading the rows…", read, { within: signal });
}
