// Whom a plan is for: a bundled example, a row of the user's table, or someone whose values are typed in.

import { formOf, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { Problem } from "../lib/problem.js";
import { may } from "../lib/role.js";
import { fileField } from "../ui/drop.js";
import { encodingField, options, selectField, showAtField, textField } from "../ui/fields.js";
import { messageOf } from "../ui/states.js";
import { tableOf } from "../ui/upload.js";

const OWN = { key: "own", name: "Values that I enter", point: {} };
const LISTED = 200;

/** `onChoice` gets each chosen person: a `key` that is theirs under any model, a `name`, a `point` and any `id`. */
export function peopleFields(onChoice) {
  const [tally, encoding] = [h("span"), encodingField()];
  const chooser = selectField({ name: "point", label: "Applicant", hint: tally });
  const search = textField({ name: "search", label: "Search by id" });
  const table = fileField({ name: "points", label: "Table of applicants (optional)", onChange: readTable });
  let [model, people, chosen, reading] = [null, [], OWN, null];
  /** A table that was chosen here stays when the model changes. One that came with a model goes with it. */
  let ownTable = false;

  /** Searching never changes who is chosen. */
  function list() {
    const matches = people.filter(({ id }) => String(id).toLowerCase().includes(search.read().toLowerCase()));
    const listed = new Set([...matches.slice(0, LISTED), chosen, OWN]);
    fill(chooser.select, options([...listed].map(({ key, name }) => [key, name]))).value = chosen.key;
    fill(
      tally,
      !search.element.hidden &&
        `${count(matches.length, "match", "matches")}${matches.length > LISTED ? `; the first ${LISTED} are listed` : ""}.`,
    );
  }

  function choose(key) {
    chosen = [...people, OWN].find((person) => person.key === key) ?? people[0] ?? OWN;
    list();
    onChoice(chosen);
  }

  function offer(rows, source) {
    people = rows.map((row, at) => ({
      ...row,
      point: row.point ?? {},
      key: `${source ? `${source.name}:${source.lastModified}` : "example"}:${at}:${row.id}`,
      name: `${source ? "Applicant" : "Invented applicant"} ${row.id}`,
    }));
    search.element.hidden = !source;
    if (!source) search.input.value = "";
    choose(recall("applicant"));
  }

  async function readTable() {
    const [file] = table.files();
    reading?.abort();
    const { signal } = (reading = new AbortController());
    offer(file ? [] : model.examples);
    chooser.select.ariaBusy = file ? "true" : null;
    if (!file) return;
    try {
      const rows = await post("/points", formOf({ model: model.id, points: file, encoding: encoding.read() }), signal);
      // A model without a feature file leaves the names to the table.
      const named = (point) =>
        Object.fromEntries(Object.values(point).map((value, at) => [model.features[at].name, value]));
      offer(
        rows.map((row) => (model.feature_file || !row.point ? row : { ...row, point: named(row.point) })),
        file,
      );
      chooser.select.dispatchEvent(new Event("input", { bubbles: true }));
    } catch (error) {
      if (signal.aborted) return;
      showAtField(table.element.parentElement, new Problem(messageOf(error), "points"));
    }
    chooser.select.ariaBusy = null;
  }

  chooser.select.addEventListener("change", () => {
    remember("applicant", chooser.read());
    choose(chooser.read());
  });
  search.input.addEventListener("input", (event) => {
    event.stopPropagation();
    list();
  });
  search.input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    chooser.select.focus();
  });
  table.element.addEventListener("input", () => {
    ownTable = table.files().length > 0;
    remember("applicant", null);
  });
  table.element.hidden = !may("analyst");
  encoding.input.addEventListener("change", readTable);

  return {
    element: [table.element, search.element, chooser.element],
    encoding: encoding.element,
    setModel(described) {
      model = described;
      if (!ownTable) table.write(tableOf(model) ? [tableOf(model)] : []);
      if (!ownTable && tableOf(model) && chosen === OWN) remember("applicant", null);
      readTable();
    },
  };
}
