// The Portfolio view: of everyone in a table who is refused, who has a way back?

import { h } from "../lib/dom.js";
import { peopleForm } from "../records/people.js";
import { recordView } from "../records/view.js";
import { checkField, moreOptions } from "../ui/fields.js";
import { modelPicker } from "../ui/models.js";
import { empty } from "../ui/states.js";
import { summary } from "./summary.js";

export async function portfolioView() {
  const like = checkField({ name: "like", label: "Stay near real people who get the decision" });
  const people = await peopleForm("Model", (model) => (like.element.hidden = !model.like));
  const later = await modelPicker({ name: "later", label: "Later model", kind: "tabular", none: "None" });
  return recordView({
    kind: "portfolio",
    title: "Who has a way back",
    lead: "Of everyone whom a model refuses, see who has a proved plan, what it costs, and how groups differ.",
    fields: [people.picker.element, people.fields, like.element],
    below: moreOptions(later.element, people.more),
    intro: empty(
      "No portfolio open",
      h("p", {}, "Drop in a table of applicants. Each who is refused gets a search for a plan."),
    ),
    read: () => ({ ...people.read(), later: later.read()?.id, like: !like.element.hidden && like.read() }),
    finished: (record, signal, show) => show(summary(record)),
  }).element;
}
