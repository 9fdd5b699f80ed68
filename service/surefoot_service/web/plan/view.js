// The Plan view: one applicant, the model's decision, and proved ways to change it.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { Problem } from "../lib/problem.js";
import { deltaField } from "../ui/delta.js";
import { checkField, moreOptions, selectField, timeoutField } from "../ui/fields.js";
import { goalFields } from "../ui/goal.js";
import { modelPicker } from "../ui/models.js";
import { card } from "../ui/parts.js";
import { empty, load, waiting } from "../ui/states.js";
import { workspace } from "../ui/workspace.js";
import { applicantFields } from "./applicant.js";
import { causeOfNoPlan } from "./cause.js";
import { evenIf } from "./even-if.js";
import { frontier } from "./frontier.js";
import { decisionLine, outcome } from "./outcome.js";
import { stressTest } from "./stress.js";

const PLANS = 3;
const NOISES = [
  ["all", "Every number"],
  ["changed", "Only the numbers that a plan changes"],
];

export async function planView() {
  const picker = await modelPicker({ kind: "tabular", initial: "heloc", shared: true, onChange: setModel });
  const applicant = applicantFields();
  const goal = goalFields();
  const like = checkField({ name: "like", label: "Stay near real people who get the decision" });
  const delta = deltaField();
  const noise = selectField({ name: "noise", label: "Errors affect", choices: NOISES });
  const optimal = checkField({ name: "optimal", label: "Go on until the cost is proved least" });
  const timeout = timeoutField(20);

  function setModel(model) {
    applicant.setModel(model);
    delta.setModel(model);
    goal.setModel(model);
    like.element.hidden = !model.like;
  }

  function read() {
    const model = picker.read();
    if (!model.features.length) throw new Problem("This model has too many inputs for a form. Use the API.", "model");
    const [{ who, ...person }, { target, range }] = [applicant.read(), goal.read()];
    const body = { model: model.id, ...person, target_range: range, noise: noise.read(), timeout: timeout.read() };
    const aim = { target, like: model.like && like.read() };
    return { who, model, body, aim, delta: delta.read(), optimal: optimal.read() };
  }

  setModel(picker.read());
  return workspace({
    title: "Plans with room for error",
    lead: "Find what an applicant could change to get a different decision, with a proof that near misses work too.",
    fields: [picker.element, applicant.chooser, goal.element, delta.element, like.element],
    action: "Find a plan",
    below: [moreOptions(noise.element, timeout.element, optimal.element, applicant.encoding), applicant.values],
    intro: intro(),
    busy: "Asking the model…",
    read,
    answer,
  }).element;
}

const intro = () =>
  empty(
    "No plan yet",
    h("p", {}, "Choose an applicant, from your own table if you like, and press “Find a plan” to see:"),
    h(
      "ol",
      {},
      h("li", {}, h("strong", {}, "The decision"), " that the model gives today."),
      h("li", {}, h("strong", {}, "Up to three plans"), " that change it, with room for error around every target."),
      h("li", {}, h("strong", {}, "A notice to print, and a certificate"), " that anyone with the model can check."),
    ),
  );

/** The plan comes first. The other parts follow one at a time, so that they do not queue behind each other. */
async function answer(question, signal, show) {
  const { body, aim, delta, optimal } = question;
  const decision = await post(
    "/decide",
    { model: body.model, point: body.point, target_range: body.target_range },
    signal,
  );
  const searching = waiting(`Searching for a plan and proving it, for up to ${body.timeout} seconds…`);
  show(h("div", { class: "card stack" }, decisionLine(question, decision), searching));

  const wanted = { ...aim, delta, optimal, count: PLANS, letter: true, certificate: true };
  const result = await post("/generate", { ...body, ...wanted }, signal);
  const plans = result.status === "found" ? [result, ...(result.alternatives ?? [])] : [];
  const parts = [
    ["What more room costs", "Finding a plan for each δ…", (until) => frontier(question, result, until)],
    ["Try to break a plan", "Looking for a counterexample…", (until) => stressTest(question, plans, until)],
    [
      "What would not change the decision",
      "Proving “even if” statements…",
      (until) => evenIf(question, decision, until),
    ],
  ].map(([title, words, work]) => ({ title, words, work, slot: h("div", { class: "stack" }, waiting(words)) }));

  const cause = h("div");
  show(
    outcome(question, decision, result, plans, cause),
    parts.map(({ title, slot }) => card(title, slot)),
  );
  if (result.status === "none_exists")
    await load(cause, "Looking for the cause…", (until) => causeOfNoPlan(question, until), { within: signal });
  for (const { slot, words, work } of parts) if (!signal.aborted) await load(slot, words, work, { within: signal });
}
