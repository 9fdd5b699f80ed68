// A finished portfolio's figures. Proved, impossible and unknown are counted apart everywhere.

import { h } from "../lib/dom.js";
import { capital, count, exact, grouped, percent, quoted, rounded } from "../lib/format.js";
import { findings, groupName, listed, unreadableRows, withShare } from "../records/parts.js";
import { facts } from "../ui/parts.js";
import { warning } from "../ui/states.js";

const PLANS = ["Refused", "Proved plan", "No plan exists", "Unknown", "Median cost"];
const MOST_LISTED = 10;

export function summary(record) {
  const { rows, refused, found, none_exists: none, unknown, target, delta, ...rest } = record.summary;
  const { groups, curve, features, limits, on_solver: onSolver, depends_on_protected: guarded } = rest;
  const later = (record.inputs.others ?? []).map(({ name }, at) =>
    h(
      "p",
      {},
      `The later model ${name} still approves ${withShare(rest.later[at], found)} of the plans, without noise.`,
    ),
  );
  const uncertified = onSolver.found + onSolver.none_exists;
  return [
    findings(
      "portfolio",
      record,
      h(
        "p",
        {},
        `Not given ${quoted(target)}: ${grouped(refused)} of ${count(rows, "person", "people")}. Plans must survive δ = ${delta}.`,
      ),
      unreadableRows(rest),
      facts(
        ["Have a proved plan", grouped(found), percent(found, refused)],
        ["No plan exists", grouped(none), percent(none, refused)],
        ["Unknown", grouped(unknown), percent(unknown, refused)],
        ["Median cost", medianCost(rest)],
      ),
      guarded?.yes > 0 &&
        warning(`For ${count(guarded.yes, "person", "people")}, the decision rests on a protected feature.`),
      guarded?.unknown > 0 &&
        warning(
          `For ${count(guarded.unknown, "person", "people")}, it is unknown whether the decision rests on a protected feature.`,
        ),
      uncertified > 0 && h("p", {}, `On a solver’s word, with no certificate: ${count(uncertified, "answer")}.`),
      later,
    ),
    listed(
      "By group",
      ["Group", ...PLANS],
      groups.map((one) => [groupName(one), ...planCells(one)]),
      "The report says which gaps could be chance.",
    ),
    listed(
      "Which δ to require",
      ["δ", ...PLANS],
      curve.map((one) => [exact(one.delta), ...planCells(one)]),
      curve[0]?.refused < refused && "From an evenly spaced sample of the refused.",
    ),
    listed(
      "What the plans lean on",
      ["Feature", "Plans"],
      features.slice(0, MOST_LISTED).map((one) => [capital(one.label), withShare(one.plans, found)]),
    ),
    listed(
      "What blocks the rest",
      ["Limit", "People"],
      [...limits.slice(0, MOST_LISTED), { limit: "no single limit was found", people: rest.no_limit_found }]
        .filter((one) => one.people > 0)
        .map((one) => [capital(one.limit), grouped(one.people)]),
    ),
  ];
}

const medianCost = ({ median_cost: cost }) => (cost === null ? "–" : rounded(cost));

const planCells = (part) => [
  grouped(part.refused),
  ...[part.found, part.none_exists, part.unknown].map((people) => withShare(people, part.refused)),
  medianCost(part),
];
