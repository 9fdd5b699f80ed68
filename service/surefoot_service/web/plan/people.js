// Whom a plan is for: a bundled example, a row of the user's table, or someone whose values are typed in.

import { formOf, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { Problem } from "../lib/problem.js";
import { fileField } from "../ui/drop.js";
import { encodingField, options, selectField, showAtField, textField } from "../ui/fields.js";
import { messageOf, warnings } from "../ui/states.js";
import { keepTable, KEPT_BYTES, tableOf } from "../ui/tables.js";
import { originOf } from "../ui/upload.js";

const OWN = { key: "own", name: "Values that I enter", point: {} };
const LISTED = 200;
const CHOSEN_HERE = "plan";
const TOO_LARGE = "After a reload, choose this large table again. Your edits and locks return with it.";

/** `onChoice` gets each chosen person: a `key` that is theirs under any model, a `name`, a `point` and any `id`. */
export function peopleFields(onChoice) {
  const [tally, status, encoding] = [h("span"), h("span"), encodingField()];
  const doubt = h("div");
  const chooser = selectField({ name: "point", label: "Applicant", hint: tally });
  const search = textField({ name: "search", label: "Search by id" });
  const table = fileField({
    name: "points",
    label: "Table of applicants (optional)",
    hint: status,
    onChange: readTable,
  });
  let [model, people, chosen, reading] = [null, [], OWN, null];
  const uploaded = new WeakSet();

  function matching() {
    const sought = search.element.hidden ? "" : search.read().toLowerCase();
    return people.filter(({ id }) => String(id).toLowerCase().includes(sought));
  }

  /** Typing in the search box never changes who is chosen. Enter does. */
  function list() {
    const matches = matching();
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
    choose(recall("applicant"));
  }

  async function readTable() {
    const [file] = table.files();
    reading?.abort();
    const { signal } = (reading = new AbortController());
    chooser.select.ariaBusy = file ? "true" : null;
    offer(file ? [] : model.examples);
    fill(status, file && "Reading the table…");
    fill(doubt);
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
      fill(doubt, warnings([rows[0].warning]));
      chooser.select.dispatchEvent(new Event("input", { bubbles: true }));
    } catch (error) {
      if (signal.aborted) return;
      showAtField(table.element.parentElement, new Problem(messageOf(error), "points"));
    }
    chooser.select.ariaBusy = null;
    fill(status, file.size > KEPT_BYTES && TOO_LARGE);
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
    const matches = matching();
    const found = matches.find(({ id }) => String(id) === search.read()) ?? matches[0];
    if (!found) return;
    remember("applicant", found.key);
    choose(found.key);
    chooser.select.dispatchEvent(new Event("input", { bubbles: true }));
    chooser.select.focus();
  });
  table.element.addEventListener("input", () => {
    keepTable(CHOSEN_HERE, table.files()[0]);
    if (recall("applicant") === OWN.key) remember("applicant", null);
  });
  encoding.input.addEventListener("change", readTable);

  return {
    element: [table.element, doubt, search.element, chooser.element],
    encoding: encoding.element,
    isReading: () => Boolean(chooser.select.ariaBusy),
    /** A table that was chosen here stays, until another is uploaded with a model. That one goes with its model. */
    setModel(described) {
      model = described;
      const theirs = tableOf(model.id);
      if (theirs && originOf(model.id).onnx && !uploaded.has(theirs)) {
        uploaded.add(theirs);
        keepTable(CHOSEN_HERE, null);
        remember("applicant", null);
      }
      table.write([tableOf(CHOSEN_HERE) ?? theirs ?? []].flat());
      readTable();
    },
  };
}
