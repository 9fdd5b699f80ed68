// A finished audit's figures, and its files.

import { h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { count, percent } from "../lib/format.js";
import { modelName } from "../ui/models.js";
import { actionButton, actions, card, facts, table } from "../ui/parts.js";
import { verdict } from "../ui/states.js";

export function summaryCard({ id, model, summary }) {
  const { rows, outcomes, sound, repairs, causes, groups } = summary;
  const missing = outcomes.not_found + outcomes.unreadable;
  const saving = (part, extension) => () => download(`audit-${id}.${extension}`, `/audits/${id}/${part}`);
  return card(
    "Findings",
    heading(summary, model),
    facts(
      ["Proved robust", outcomes.robust, percent(outcomes.robust / rows)],
      ["Not robust", outcomes.not_robust],
      ["Unknown", outcomes.unknown],
      missing > 0 && ["Missing or unreadable", missing],
      ["Pass every check", sound, "robust and doable"],
      repairs.tried > 0 && ["Repaired", repairs.found, `of ${repairs.tried} tried`],
    ),
    causes.length > 0 && table("Causes", ["Why rows fail (one may have several)", "Rows"], causes.map(causeCells)),
    groups.length > 0 &&
      table("Groups", ["Group", "Rows", "Proved robust", "Pass every check"], groups.map(groupCells)),
    actions(
      actionButton("Download bundle", saving("bundle", "zip")),
      actionButton("Download report", saving("report", "html")),
    ),
    h(
      "p",
      { class: "remark" },
      "The bundle holds every row and certificate. Unzipped, “surefoot verify” checks it again.",
    ),
  );
}

function heading(summary, model) {
  const { outcomes, sound, delta, on_solver: onSolver, same_for_everyone: same } = summary;
  return verdict(
    ...standing(summary),
    `For ${modelName(model)}, with errors of size δ = ${delta}.`,
    sound < outcomes.robust && `Robust, but failing another check: ${count(outcomes.robust - sound, "row")}.`,
    same > 0 && `The same explanation whoever asks: ${count(same, "row")}.`,
    onSolver > 0 && `On a solver’s word, with no certificate: ${count(onSolver, "row")}.`,
  );
}

function standing({ rows, sound, causes }) {
  const share = `${(rows - sound).toLocaleString("en")} of ${count(rows, "explanation")}`;
  if (sound === rows) return ["proved", "Proved: every explanation is robust"];
  if (causes.every(({ cause }) => cause === "unknown")) return ["unknown", `Unknown: ${share} could not be decided`];
  return ["refuted", `${share} did not pass`];
}

const causeCells = ({ label, rows }) => [label, rows];

const groupCells = (group) => [group.group, group.rows, percent(group.share_robust), percent(group.share_sound)];
