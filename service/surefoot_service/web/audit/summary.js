// A finished audit's figures, and its files.

import { count, grouped, percent } from "../lib/format.js";
import { findings } from "../records/parts.js";
import { facts, table } from "../ui/parts.js";
import { verdict } from "../ui/states.js";

export function summaryCard(audit) {
  const { summary, inputs } = audit;
  const { rows, outcomes, sound, repairs, causes, groups } = summary;
  const missing = outcomes.not_found + outcomes.unreadable;
  const doable = Boolean(inputs.features) && summary.checks.reachable.of === rows - missing;
  return findings(
    "audit",
    audit,
    heading(summary, Boolean(inputs.features), doable),
    facts(
      ["Proved robust", outcomes.robust, percent(outcomes.robust, rows)],
      ["Not robust", outcomes.not_robust],
      ["Unknown", outcomes.unknown],
      missing > 0 && ["Missing or unreadable", missing],
      ["Pass every check", sound, doable ? "robust and doable" : "not tested for being doable"],
      repairs.tried > 0 && ["Repaired", repairs.found, `of ${repairs.tried} tried`],
    ),
    causes.length > 0 && table("Causes", ["Why rows fail (one may have several)", "Rows"], causes.map(causeCells)),
    groups.length > 0 &&
      table("Groups", ["Group", "Rows", "Proved robust", "Pass every check"], groups.map(groupCells)),
  );
}

function heading(summary, described, doable) {
  const { outcomes, sound, delta, on_solver: onSolver, same_for_everyone: same } = summary;
  return verdict(
    ...standing(summary, described),
    `With errors of size δ = ${delta}.`,
    described && !doable && "Whether a plan can be reached is tested only where its applicant is given.",
    sound < outcomes.robust && `Robust, but failing another check: ${count(outcomes.robust - sound, "row")}.`,
    same > 0 && `The same explanation whoever asks: ${count(same, "row")}.`,
    onSolver > 0 && `On a solver’s word, with no certificate: ${count(onSolver, "row")}.`,
  );
}

function standing({ rows, sound, causes }, described) {
  const share = `${grouped(rows - sound)} of ${count(rows, "explanation")}`;
  if (sound === rows && !described) return ["unknown", "In raw numbers only: every explanation is robust"];
  if (sound === rows) return ["proved", "Proved: every explanation is robust"];
  if (causes.every(({ cause }) => cause === "unknown")) return ["unknown", `Unknown: ${share} could not be decided`];
  return ["refuted", `${share} did not pass`];
}

const causeCells = ({ label, rows }) => [label, rows];

const groupCells = (group) => [group.group, group.rows, percent(group.share_robust), percent(group.share_sound)];
