// Checks a plan at any δ, and draws the counterexample against the plan that it breaks.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, quoted, withoutDust } from "../lib/format.js";
import { noiseSize, underNoise } from "../lib/noise.js";
import { certificateActions } from "../ui/certificate.js";
import { clearErrors, numberField, selectField, showAtField } from "../ui/fields.js";
import { moves } from "../ui/moves.js";
import { actions } from "../ui/parts.js";
import { load, note, unknown, verdict } from "../ui/states.js";
import { planName } from "./outcome.js";

const USUAL_DELTA = 0.02;

/** It starts with a plan that was made for δ = 0, to show what the room for error is for. */
export async function stressTest(question, proved, signal) {
  const { body, delta, aim } = question;
  const bare = delta > 0 ? await post("/generate", { ...body, ...aim, delta: 0 }, signal) : null;
  const plans = [
    ...(bare?.status === "found" && bare.cost > 0 ? [["A plan made with no room for error", bare]] : []),
    ...proved.map((plan, at) => [plan.cost > 0 ? planName(at) : "Changing nothing", plan]),
  ];
  if (!plans.length) return note("There is no plan to test.");

  const start = plans[0][1] === bare ? delta : withoutDust(2 * delta) || USUAL_DELTA;
  const which = selectField({ name: "plan", label: "Plan to test", choices: plans.map(([name], at) => [at, name]) });
  const size = numberField({ name: "delta", label: "Size of error (δ)", value: start, limits: { min: 0 } });
  const test = (at, until) => check(question, { ...plans[which.read()][1], delta: at }, until);
  const form = h("form", { class: "inline", onsubmit, oninput }, which.element, size.element, h("button", {}, "Test"));
  let slot = h("div", { class: "stack" }, await test(start, signal));
  let asking = null;

  /** A slot of its own for each question, so that no answer to an earlier one stays, or lands late. */
  function oninput() {
    asking?.abort();
    slot.replaceWith((slot = h("div", { class: "stack" })));
  }

  function onsubmit(event) {
    event.preventDefault();
    clearErrors(form);
    try {
      const at = size.read();
      oninput();
      asking = new AbortController();
      load(slot, "Looking for a counterexample…", (until) => test(at, until), { within: asking.signal, alone: true });
    } catch (problem) {
      showAtField(form, problem);
    }
  }

  return [form, slot];
}

async function check({ model, body, aim: { target } }, plan, signal) {
  const { noise, timeout, point: original, target_range } = body;
  const asked = {
    model: model.id,
    point: plan.point,
    delta: plan.delta,
    target,
    noise,
    timeout,
    original,
    target_range,
  };
  const result = await post("/check", { ...asked, certificate: true }, signal);
  const { counterexample } = result;
  if (result.verdict === "unknown") return unknown("this plan was neither proved nor broken", result.reason);
  const heading = counterexample
    ? verdict("refuted", "Broken: a near miss loses the decision", nearMiss(model, plan, counterexample, target))
    : verdict(
        model.feature_file ? "proved" : "unknown",
        `${model.feature_file ? "Proved" : "In raw numbers only"}: errors of this size cannot break it`,
        `It holds ${underNoise(model, plan.delta, noise)}.`,
      );
  return [
    heading,
    moves(model, plan, { noise, counterexample, proved: !counterexample }),
    actions(certificateActions(result, model.id)),
  ];
}

function nearMiss(model, { point, delta }, counterexample, target) {
  const missed = Object.keys(point).filter((name) => point[name] !== counterexample[name]).length;
  return (
    `This counterexample is off in ${count(missed, "number")}, each by at most ${noiseSize(model, delta)}. ` +
    `It was run through the model, and did not get ${quoted(target)}.`
  );
}
