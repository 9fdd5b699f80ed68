// The cost of a plan against the δ that it survives.

import { post } from "../lib/api.js";
import { h, s } from "../lib/dom.js";
import { exact, rounded, roundedDown, withoutDust } from "../lib/format.js";
import { chart, points } from "../ui/chart.js";
import { disclosure, legend, table } from "../ui/parts.js";
import { badge, unknown } from "../ui/states.js";

/** Multiples of the δ that was asked for. Where that has no plan, the interest lies below it. */
const AROUND = [0, 0.25, 0.5, 1, 1.5, 2, 3, 4];
const BELOW = [0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1];
const USUAL_DELTA = 0.02;
const STATUSES = { found: ["proved", "Proved"], none_exists: ["refuted", "No plan"], unknown: ["unknown", "Unknown"] };

export async function frontier({ body, delta, aim }, { status }, signal) {
  const multiples = status === "found" ? AROUND : BELOW;
  const deltas = multiples.map((multiple) => withoutDust(multiple * (delta || USUAL_DELTA)));
  const { plans, reason } = await post("/frontier", { ...body, ...aim, deltas }, signal);
  if (!plans.length) return unknown("the curve was not finished", reason);
  const has = (status) => plans.some((plan) => plan.status === status);
  const figures = table("Cost against δ", ["δ", "Answer", "Cost", "Lower bound"], plans.map(cells));
  if (!has("found")) return [h("p", {}, "No plan was found at any of these sizes, so there is no curve."), figures];
  return [
    h("p", {}, "A plan that must survive larger errors asks more of the applicant. Each dot is a proved plan."),
    curve(plans, delta),
    legend(
      ["line", "Cheapest plan found"],
      ["dashes", "No plan is cheaper (solver’s bound)"],
      has("none_exists") && ["none", "No plan exists"],
      has("unknown") && ["query", "Unknown"],
    ),
    disclosure("As a table", figures),
  ];
}

function curve(plans, asked) {
  const found = plans.filter((plan) => plan.status === "found");
  const top = 1.15 * Math.max(0, ...found.map((plan) => plan.cost)) || 1;
  const marks = (toX, toY) => {
    const line = (kind, key) =>
      s("polyline", {
        class: kind,
        points: points(
          found.map((plan) => [plan.delta, plan[key]]),
          toX,
          toY,
        ),
      });
    const mark = ({ status, delta, cost }) =>
      status === "found"
        ? s("circle", { class: "dot", cx: toX(delta), cy: toY(cost), r: 4.5 })
        : s("text", { class: `mark ${status}`, x: toX(delta), y: toY.end + 12 }, status === "unknown" ? "?" : "×");
    return [
      s("line", { class: "rule", x1: toX(asked), x2: toX(asked), y1: toY.start, y2: toY.end }),
      s("text", { x: toX(asked), y: toY.end - 6, "text-anchor": "middle" }, "your δ"),
      line("dashes", "cost_lower_bound"),
      line("line", "cost"),
      plans.map(mark),
    ];
  };
  const x = { domain: [0, plans.at(-1).delta], label: "Room for error (δ)" };
  return chart({ label: "Cost against δ", x, y: { domain: [0, top], label: "Cost" }, marks }).element;
}

function cells({ delta, status, cost, cost_lower_bound: bound }) {
  const figures = status === "found" ? [rounded(cost), roundedDown(bound)] : ["", ""];
  return [exact(delta), badge(...STATUSES[status]), ...figures];
}
