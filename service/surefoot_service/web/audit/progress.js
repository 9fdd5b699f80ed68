// Follows an audit until it ends.

import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { count, sentence } from "../lib/format.js";
import { describeModel } from "../ui/models.js";
import { actionButton, actions, card } from "../ui/parts.js";
import { load, note } from "../ui/states.js";
import { curve } from "./curve.js";
import { failingRows } from "./rows.js";
import { summaryCard } from "./summary.js";

const POLL_MS = 500;

/** `onChange` is called when the audit is first seen, and when it ends. */
export async function follow(id, signal, show, onChange) {
  let audit = await get(`/audits/${id}`, signal);
  if (isUnfinished(audit)) {
    const progress = progressCard(id);
    onChange();
    show(progress.element);
    while (isUnfinished(audit)) {
      progress.update(audit);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      audit = await get(`/audits/${id}`, signal);
    }
  }
  onChange();
  if (audit.state !== "done") return show(stopped(audit));
  const rows = h("div", { class: "stack" });
  show(summaryCard(audit), card("How much error they survive", curve(audit.summary)), card("Failing rows", rows));
  await load(rows, "Reading the rows…", async () => failingRows(audit, await describeModel(audit.model), signal));
}

const isUnfinished = ({ state }) => state === "queued" || state === "running";

const tally = ({ done, total }) => `${done.toLocaleString("en")} of ${count(total, "row")} checked`;

function progressCard(id) {
  const bar = h("progress", { "aria-label": "Rows checked" });
  const words = h("p", { class: "waiting" });
  const cancel = actionButton("Cancel the audit", () => post(`/audits/${id}/cancel`, {}).then(() => null));
  const remark = h("p", { class: "remark" }, "It carries on if you leave. Find it again under “Earlier audits”.");

  function update(audit) {
    Object.assign(bar, { max: audit.total || 1, value: audit.done });
    const writing = audit.done === audit.total && ". Writing the record…";
    fill(words, audit.state === "queued" ? "Waiting for a worker…" : [tally(audit), writing]);
  }

  return { element: card("Audit in progress", words, bar, remark, actions(cancel)), update };
}

function stopped(audit) {
  const save = () => download(`audit-${audit.id}.jsonl`, `/audits/${audit.id}/results?partial=true`);
  return card(
    audit.state === "failed" ? "The audit failed" : "The audit was cancelled",
    audit.error && note(sentence(audit.error)),
    h("p", {}, `${tally(audit)}. There is no report or bundle.`),
    actions(audit.done > 0 && actionButton("Download the finished rows", save)),
  );
}
