// Why no plan exists. Advice is given only once it has been tried.

import { post } from "../lib/api.js";
import { holdsCode } from "../lib/noise.js";
import { note } from "../ui/states.js";

export async function causeOfNoPlan({ model, body, aim, delta }, signal) {
  const free = model.features.filter((feature) => feature.change !== "none" || feature.with_time);
  if (!free.length) return note("The feature file lets nothing change.");
  if (free.every((feature) => holdsCode(feature, body.point[feature.name]))) {
    return note("Every value that could change is missing or a code for “no data”, and a plan never changes those.");
  }
  const locked = Object.keys(body.limits).length > 0;
  const trials = [
    locked && [{ limits: {} }, "Your locks are the cause: without them there is a plan."],
    delta > 0 && [{ delta: 0 }, "The room for error is the cause: at δ = 0 there is a plan."],
    locked && delta > 0 && [{ limits: {}, delta: 0 }, "There is a plan with both fewer locks and a smaller δ."],
    aim.like && [{ like: false }, "There is a plan, but none near the people in the model’s table."],
  ];
  let settled = true;
  for (const [eased, words] of trials.filter(Boolean)) {
    const { status } = await post("/generate", { ...body, ...aim, delta, ...eased }, signal);
    if (status === "found") return note(words);
    settled &&= status === "none_exists";
  }
  return note(settled ? "Neither locks nor δ are the cause: the feature file’s limits are." : "The cause is unknown.");
}
