// Follows a record's job until it ends.

import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { capital, count, grouped, sentence } from "../lib/format.js";
import { may } from "../lib/role.js";
import { withoutFlags } from "../lib/words.js";
import { actionButton, actions, card } from "../ui/parts.js";
import { note } from "../ui/states.js";

const POLL_MS = 500;

/** Gives the record if it is done. `onChange` is called when it is first seen, and when it ends. */
export async function follow(kind, id, signal, show, onChange) {
  const path = `/${kind}s/${encodeURIComponent(id)}`;
  let job = await get(path, signal);
  if (isUnfinished(job)) {
    const progress = progressCard(kind, path);
    onChange();
    show(progress.element);
    while (isUnfinished(job)) {
      progress.update(job);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      job = await get(path, signal);
    }
  }
  onChange();
  if (job.state === "done") return job;
  show(stopped(kind, path, job));
}

export const isUnfinished = ({ state }) => state === "queued" || state === "running";

const tally = ({ done, total }) => `${grouped(done)} of ${count(total, "row")} checked`;

function progressCard(kind, path) {
  const bar = h("progress", { "aria-label": "Rows checked" });
  const words = h("p", { class: "waiting" });
  const cancel =
    may("analyst") &&
    actionButton(`Cancel the ${kind}`, (signal) => post(`${path}/cancel`, {}, signal).then(() => null));
  const remark = h("p", { class: "remark" }, `It carries on if you leave. Find it again under “Earlier ${kind}s”.`);

  function update(job) {
    Object.assign(bar, { max: job.total || 1, value: job.done });
    const writing = job.done === job.total && ". Writing the record…";
    fill(words, job.state === "queued" ? "Waiting for a worker…" : [tally(job), writing]);
  }

  return { element: card(`${capital(kind)} in progress`, words, bar, remark, actions(cancel)), update };
}

function stopped(kind, path, job) {
  const save = (signal) => download(`${kind}-${job.id}.jsonl`, `${path}/results?partial=true`, signal);
  return card(
    job.state === "failed" ? `The ${kind} failed` : `The ${kind} was cancelled`,
    job.error && note(sentence(withoutFlags(job.error))),
    h("p", {}, `${tally(job)}. There is no report or bundle.`),
    actions(job.done > 0 && actionButton("Download the finished rows", save)),
  );
}
