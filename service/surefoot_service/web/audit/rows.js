// The rows that failed. Each opens to show why, with its counterexample and any repair.

import { getLines } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capital, count, rounded, roundedDown, sentence } from "../lib/format.js";
import { labelled, labelOf, withoutFlags } from "../lib/words.js";
import { moves } from "../ui/moves.js";
import { actions, bullets } from "../ui/parts.js";
import { badge, note } from "../ui/states.js";

const PAGE = 20;
const MOST = 1000;
const FAULTS = {
  noise: "Weakest against errors",
  impossible: "Impossible values",
  forbidden: "Changed more than is allowed",
};
const OUTCOMES = {
  robust: ["unknown", "Robust, but fails another check"],
  not_robust: ["refuted", "Not robust"],
  unknown: ["unknown", "Unknown"],
  not_found: ["unknown", "No explanation"],
  unreadable: ["unknown", "Unreadable"],
};

export async function failingRows({ id, summary, settings }, model, signal) {
  const total = summary.rows - summary.sound;
  if (!total) return note("None. Every explanation passed every check.");
  const rows = [];
  for await (const row of getLines(`/audits/${id}/results`, signal)) {
    if (row.causes.length && rows.push(row) === MOST) break;
  }
  const labels = new Map(summary.causes.map(({ cause, label }) => [cause, label]));
  // The record itself has the labels of the features at fault, should the model be gone.
  const named = model ?? summary;
  const list = h("div", { class: "findings" });
  const more = h("button", { type: "button", onclick: () => showMore().firstChild.focus() }, "Show more");

  function showMore() {
    const page = rows
      .splice(0, PAGE)
      .map((row) => finding(row, labels, () => details(row, labels, named, model, settings)));
    list.append(...page);
    more.hidden = !rows.length;
    return page[0];
  }

  showMore();
  const limit = total > MOST && ` The first ${count(MOST, "row")} are listed here, and all are in the bundle.`;
  return [
    h("p", {}, `${count(total, "row")} at δ = ${summary.delta}. Open one to see why.`, limit),
    !model && note("The model has been removed, so the rows are shown without their ranges."),
    list,
    actions(more),
  ];
}

function finding(row, labels, content) {
  const body = h("div", { class: "stack" });
  const summary = h(
    "summary",
    {},
    h("strong", {}, `Row ${row.row}`),
    h("span", {}, `id ${row.id}`),
    badge(...OUTCOMES[row.outcome]),
    h("span", { class: "remark" }, labels.get(row.causes[0])),
  );
  return h("details", { ontoggle: () => body.firstChild ?? fill(body, content()) }, summary, body);
}

function details(row, labels, named, model, { noise }) {
  const { point, counterexample, radius, repair } = row;
  const faults = [
    ...row.causes.map((cause) => labels.get(cause)),
    ...[row.error ?? "", ...row.problems, ...row.obstacles].map((text) => labelled(named, withoutFlags(text))),
  ];
  const blamed = Object.entries(row.at_fault ?? {}).filter(([, features]) => features.length);
  const open = row.outcome === "unknown" && row.reason;
  return [
    bullets([...new Set([...faults, open])].filter(Boolean).map(sentence)),
    blamed.map(([fault, features]) =>
      h("p", {}, `${FAULTS[fault]}: `, h("strong", {}, features.map((name) => labelOf(named, name)).join(", ")), "."),
    ),
    radius?.proved != null && h("p", {}, `It is proved to survive errors up to δ = ${roundedDown(radius.proved)}.`),
    point && drawn(model, named, row, { noise, counterexample, proved: row.outcome === "robust" }),
    repair && [h("h3", {}, "Repair"), repaired(repair, model, named, noise)],
  ];
}

function drawn(model, named, plan, options) {
  if (model) return moves(model, plan, options);
  const changes = Object.entries(plan.changes ?? {});
  return bullets(
    changes.map(([name, { from, to }]) => `${capital(labelOf(named, name))}: ${rounded(from, 6)} → ${rounded(to, 6)}`),
  );
}

function repaired(repair, model, named, noise) {
  if (repair.status === "none_exists") return h("p", {}, badge("refuted", "No plan exists."));
  if (repair.status === "unknown") return h("p", {}, badge("unknown", "Unknown."), " No repair was proved.");
  const words = ` This plan survives δ = ${repair.delta}, and costs ${rounded(repair.cost)}.`;
  return [h("p", {}, badge("proved", "Proved."), words), drawn(model, named, repair, { noise })];
}
