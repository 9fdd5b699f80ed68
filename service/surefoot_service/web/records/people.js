// The fields of a record about a table of people.

import { deltaField } from "../ui/delta.js";
import { fileField } from "../ui/drop.js";
import { encodingField, textField, timeoutField } from "../ui/fields.js";
import { goalEntries, goalFields } from "../ui/goal.js";
import { modelPicker } from "../ui/models.js";
import { tableOf } from "../ui/tables.js";

export async function peopleForm(label, onModel) {
  const picker = await modelPicker({ label, kind: "tabular", initial: "heloc", shared: true, onChange: setModel });
  const points = fileField({ name: "points", label: "Applicants", hint: "A table such as CSV, Excel or Parquet." });
  const by = textField({ name: "by", label: "Column to break the figures down by (optional)" });
  const [goal, delta, timeout, encoding] = [goalFields(), deltaField(), timeoutField(20), encodingField()];

  /** A table that was chosen here stays when the model changes. One that came with a model goes with it. */
  let ownTable = false;
  points.element.addEventListener("input", () => (ownTable = points.files().length > 0));

  function setModel(model) {
    goal.setModel(model);
    delta.setModel(model);
    if (!ownTable) points.write([tableOf(model.id) ?? []].flat());
    onModel?.(model);
  }

  setModel(picker.read());
  return {
    picker,
    fields: [points.element, goal.element, delta.element, by.element],
    more: [timeout.element, encoding.element],
    read: () => ({
      model: picker.read().id,
      points: points.required(),
      ...goalEntries(goal.read()),
      delta: delta.read(),
      by: by.read(),
      timeout: timeout.read(),
      encoding: encoding.read(),
    }),
  };
}
