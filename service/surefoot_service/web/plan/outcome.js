// The main answer: today's decision, and the plans that were proved, or why there is none.

import { fill, h, newId } from "../lib/dom.js";
import { save } from "../lib/files.js";
import { count, quoted, rounded, roundedDown, sentence } from "../lib/format.js";
import { takenAsExact, underNoise } from "../lib/noise.js";
import { certificateActions } from "../ui/certificate.js";
import { moves } from "../ui/moves.js";
import { actionButton, actions, disclosure } from "../ui/parts.js";
import { note, unknown, verdict } from "../ui/states.js";

export const planName = (at) => `Plan ${String.fromCharCode(65 + at)}`;

export function decisionLine({ class: name, favourable, problems }) {
  const kind = favourable !== null && name !== null && (favourable ? " (favourable)" : " (not favourable)");
  return [
    h("h2", { class: "decision" }, "The model’s decision today: ", h("strong", {}, quoted(name)), h("small", {}, kind)),
    problems.length > 0 && note("No real person could have these values. ", problems.map(sentence).join(" ")),
  ];
}

export function outcome(question, decision, result, plans) {
  const content = plans.length ? found(question, plans) : notFound(question, result);
  return h("section", { class: "card stack", "aria-label": "Decision and plan" }, decisionLine(decision), content);
}

function found(question, plans) {
  const { model, body, delta, target } = question;
  const slot = h("div", { class: "stack" }, details(question, plans[0]));
  const scope = `This holds ${underNoise(model, delta, body.noise)}. ${delta > 0 ? takenAsExact(model, body.point) : ""}`;
  return [
    verdict("proved", `Proved: ${subject(plans)} ${quoted(target)}`, scope),
    plans.length > 1 && chooser(plans, (plan) => fill(slot, details(question, plan))),
    slot,
  ];
}

function subject(plans) {
  if (!Object.keys(plans[0].changes).length) return "no change is needed for";
  return plans.length > 1 ? "each of these plans gets" : "this plan gets";
}

function chooser(plans, onChoice) {
  const name = newId();
  const choice = (plan, at) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name, checked: at === 0, onchange: () => onChoice(plan) }),
      h("strong", {}, planName(at)),
      h("span", { class: "remark" }, count(Object.keys(plan.changes).length, "change")),
      h("span", { class: "remark" }, `cost ${rounded(plan.cost)}`),
    );
  return h("div", { class: "choices", role: "radiogroup", "aria-label": "Alternative plans" }, plans.map(choice));
}

function details({ model, body }, plan) {
  const saveLetter = plan.letter && actionButton("Download letter", () => save("letter.txt", plan.letter));
  return [
    moves(model, plan, { noise: body.noise }),
    plan.withheld && h("p", {}, `No letter is written: ${plan.withheld}.`),
    plan.letter && disclosure("Letter to the applicant", h("p", { class: "letter" }, plan.letter)),
    actions(certificateActions(plan), saveLetter),
    plan.cost > 0 && h("p", { class: "remark" }, costInWords(plan)),
  ];
}

function costInWords({ cost, cost_lower_bound: bound, optimal, optimality_evidence: evidence, reason }) {
  const source = evidence === "solver" ? " (a solver’s bound, which the certificate does not cover)" : "";
  const least =
    (optimal && `It is within 0.1% of the least possible${source}.`) ||
    (bound > 0 && `No plan with this much room costs less than ${roundedDown(bound)}${source}.`) ||
    "A cheaper plan may exist.";
  const meaning = `The cost, ${rounded(cost)}, adds up the sizes of the changes, each weighted by how hard it is taken to be.`;
  return [meaning, least, reason && `The search stopped early: ${reason}.`].filter(Boolean).join(" ");
}

function notFound({ model, body, delta, target }, result) {
  if (result.status === "unknown") {
    const advice = note("Try a smaller δ, fewer locks, or a longer time limit under “More options”.");
    return [unknown("no plan was proved", result.reason), advice];
  }
  const room = delta > 0 ? ` and keeps it ${underNoise(model, delta, body.noise)}` : "";
  const lifted = result.blocking_limit;
  return [
    verdict("refuted", "No plan exists", `No allowed change gets ${quoted(target)}${room}.`),
    lifted
      ? [
          h("p", {}, "There would be one without this limit: ", h("strong", {}, lifted.description), "."),
          moves(model, { ...lifted, delta }, { noise: body.noise }),
        ]
      : note("A smaller δ or fewer locks may give one."),
    actions(certificateActions(result)),
  ];
}
