// The Compare view: whom a new model would treat differently.

import { h } from "../lib/dom.js";
import { capital, count, grouped, percent, quoted } from "../lib/format.js";
import { Problem } from "../lib/problem.js";
import { labelled } from "../lib/words.js";
import { findings, groupName, listed, unreadableRows, withShare } from "../records/parts.js";
import { peopleForm } from "../records/people.js";
import { recordView } from "../records/view.js";
import { moreOptions } from "../ui/fields.js";
import { describeIfThere, modelPicker } from "../ui/models.js";
import { facts } from "../ui/parts.js";
import { empty } from "../ui/states.js";

export async function comparisonView() {
  const people = await peopleForm("Old model");
  const next = await modelPicker({ name: "new", label: "New model", kind: "tabular", none: "Choose…" });

  function readNew() {
    const id = next.read()?.id;
    if (!id) throw new Problem("Choose a model.", "new");
    if (id === people.picker.read().id) throw new Problem("This is the same model, so no decision changes.", "new");
    return id;
  }

  return recordView({
    kind: "comparison",
    title: "What a new model changes",
    lead: "See who loses the favourable decision, who gains it, and whose decision is proved to hold in both models.",
    fields: [people.picker.element, next.element, people.fields],
    below: moreOptions(people.more),
    intro: empty(
      "No comparison open",
      h("p", {}, "Choose two models of the same features, and drop in a table of applicants."),
    ),
    read: () => ({ new: readNew(), ...people.read() }),
    finished: async (record, signal, show) => show(summary(record, await describeIfThere(record.model, signal))),
  }).element;
}

function summary(record, model) {
  const { rows, lost, gained, changed, same, holds, target, delta, segments, groups } = record.summary;
  const share = (label, people) => [label, grouped(people), percent(people, rows)];
  const segmentCells = ({ conditions, direction, people, changed: moved }) => [
    capital(conditions.map((words) => (model ? labelled(model, words) : words)).join(" and ")),
    grouped(people),
    `${withShare(moved, people)} ${direction}`,
  ];
  const groupCells = (one) => [
    groupName(one),
    grouped(one.rows),
    withShare(one.lost, one.rows),
    withShare(one.gained, one.rows),
  ];
  return [
    findings(
      "comparison",
      record,
      h(
        "p",
        {},
        `What ${record.inputs.others[0].name} does to ${quoted(target)}, for ${count(rows, "person", "people")}:`,
      ),
      unreadableRows(record.summary),
      facts(
        share("Lose it", lost),
        share("Gain it", gained),
        changed > 0 && share("Another change", changed),
        share("Same decision", same),
      ),
      holds && [
        h("p", {}, `The same decision, with errors of size δ = ${delta}:`),
        facts(
          share("Proved in both", holds.robust),
          share("Errors can change it", holds.not_robust),
          share("Unknown", holds.unknown),
        ),
        holds.on_solver > 0 && h("p", {}, `On a solver’s word, with no certificate: ${count(holds.on_solver, "row")}.`),
      ],
    ),
    listed(
      "Where the changes are",
      ["Among those with", "People", "Changed"],
      segments.map(segmentCells),
      "Segments may overlap. They were chosen on these very people, so expect lower rates among others.",
    ),
    listed(
      "By group",
      ["Group", "People", "Lose it", "Gain it"],
      groups.map(groupCells),
      "These are counts, not a statistical test.",
    ),
  ];
}
