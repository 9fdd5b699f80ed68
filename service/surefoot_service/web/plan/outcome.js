// The main answer: today's decision, and the plans that were proved, or why there is none.

import { fill, h, newId } from "../lib/dom.js";
import { capital, count, interval, quoted, rounded, roundedDown, roundedUp, sentence } from "../lib/format.js";
import { takenAsExact, underNoise } from "../lib/noise.js";
import { stepCount } from "../lib/steps.js";
import { labelled, labelOf } from "../lib/words.js";
import { certificateActions } from "../ui/certificate.js";
import { amountInWords } from "../ui/goal.js";
import { modelName, withoutFeatureFile } from "../ui/models.js";
import { moves } from "../ui/moves.js";
import { actions, disclosure, table } from "../ui/parts.js";
import { note, unknown, verdict, warning } from "../ui/states.js";
import { mainReasons, notice, protectedFinding } from "./notice.js";

export const planName = (at) => `Plan ${String.fromCharCode(65 + at)}`;

export function decisionLine({ who, model, body }, { class: name, favourable, problems }) {
  const kind = favourable !== null && name !== null && (favourable ? " (favourable)" : " (not favourable)");
  return [
    h("p", { class: "remark" }, `${who} · ${modelName(model.id)}`),
    h("h2", { class: "decision" }, "The model’s decision today: ", h("strong", {}, quoted(name)), h("small", {}, kind)),
    body.target_range && h("p", {}, `“inside” means a predicted amount of ${amountInWords(body.target_range)}.`),
    !model.feature_file && withoutFeatureFile(),
    problems.length > 0 &&
      warning(
        "No real person could have these values. ",
        problems.map((text) => sentence(labelled(model, text))).join(" "),
      ),
  ];
}

/** `cause` is the place for why no plan exists. */
export function outcome(question, decision, result, plans, cause) {
  return h(
    "section",
    { class: "card stack", "aria-label": "Decision and plan" },
    decisionLine(question, decision),
    protectedFinding(question, result),
    mainReasons(question, result),
    plans.length ? found(question, plans) : [notFound(question, result, cause), notice(question, result)],
  );
}

function found(question, plans) {
  const { model, body, delta, aim } = question;
  const slot = h("div", { class: "stack" }, details(question, plans[0], 0));
  const scope = `This holds ${underNoise(model, delta, body.noise)}. ${delta > 0 ? takenAsExact(model, body.point) : ""}`;
  return [
    model.feature_file
      ? verdict("proved", `Proved: ${subject(plans)} ${quoted(aim.target)}`, scope)
      : verdict("unknown", `In raw numbers only: ${subject(plans)} ${quoted(aim.target)}`, scope),
    plans.length > 1 && chooser(model, plans, (plan, at) => fill(slot, details(question, plan, at))),
    slot,
  ];
}

function subject(plans) {
  if (!Object.keys(plans[0].changes).length) return "no change is needed for";
  return plans.length > 1 ? "each of these plans gets" : "this plan gets";
}

function chooser(model, plans, onChoice) {
  const name = newId();
  const choice = (plan, at) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name, checked: at === 0, onchange: () => onChoice(plan, at) }),
      h("strong", {}, planName(at)),
      h("span", { class: "remark" }, count(stepCount(model, plan), "step")),
      h("span", { class: "remark" }, `cost ${rounded(plan.cost)}`),
    );
  return h("div", { class: "choices", role: "radiogroup", "aria-label": "Alternative plans" }, plans.map(choice));
}

function details(question, plan, at) {
  const { model, body } = question;
  const near =
    plan.distance != null &&
    `It lies within ${roundedUp(plan.distance)} standard deviations, in all, of someone in the model’s table who gets this decision. The certificate does not cover that.`;
  return [
    moves(model, plan, { noise: body.noise }),
    bands(model, plan),
    notice(question, plan, at > 0 ? planName(at) : ""),
    actions(certificateActions(plan, model.id)),
    plan.cost > 0 && h("p", { class: "remark" }, costInWords(plan)),
    near && h("p", { class: "remark" }, near),
  ];
}

function bands(model, plan) {
  const rows = Object.entries(plan.bands ?? {}).map(([name, ends]) => [capital(labelOf(model, name)), interval(ends)]);
  const headings = ["Feature", "Proved anywhere here, all at once"];
  return rows.length > 0 && disclosure("How far each value may go", table("Proved ranges", headings, rows));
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

function notFound({ model, body, delta, aim: { target } }, result, cause) {
  if (result.status === "unknown") {
    const advice = note("A longer time limit, under “More options”, may settle it.");
    return [unknown("no plan was proved", result.reason), advice];
  }
  const room = delta > 0 ? ` and keeps it ${underNoise(model, delta, body.noise)}` : "";
  const lifted = result.blocking_limit;
  return [
    verdict("refuted", "No plan exists", `No allowed change gets ${quoted(target)}${room}.`),
    cause,
    lifted && [
      h("p", {}, "There would be one without this limit: ", h("strong", {}, labelled(model, lifted.description)), "."),
      moves(model, { ...lifted, delta }, { noise: body.noise }),
    ],
    actions(certificateActions(result, model.id)),
  ];
}
