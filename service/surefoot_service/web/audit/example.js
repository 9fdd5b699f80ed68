// Files for a first audit: plans for a model's own examples, some with less room for error than an audit asks for.

import { post } from "../lib/api.js";
import { Problem } from "../lib/problem.js";

const DELTAS = [0, 0.005, 0.015, 0.03];
const TIMEOUT = 5;

export async function exampleFiles({ id: model, examples, favourable }, signal) {
  if (!examples.length || !favourable) throw new Problem("This model has no example applicants. Choose heloc.");
  const plans = [];
  for (const { id, point } of examples) {
    const answer = await post("/frontier", { model, point, deltas: DELTAS, timeout: TIMEOUT }, signal);
    plans.push(...answer.plans.filter((plan) => plan.cost > 0).map((plan) => ({ id, point: plan.point })));
  }
  return {
    explanations: fileOf("example-plans.jsonl", plans),
    originals: fileOf("example-applicants.jsonl", examples),
  };
}

const fileOf = (name, rows) =>
  new File(
    rows.map(({ id, point }) => `${JSON.stringify({ id, ...point })}\n`),
    name,
  );
