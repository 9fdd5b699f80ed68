// What every kind of record shows.

import { h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { count, grouped, percent } from "../lib/format.js";
import { modelName, withoutFeatureFile } from "../ui/models.js";
import { actionButton, actions, card, table } from "../ui/parts.js";
import { warning, warnings } from "../ui/states.js";

export const startOf = ({ created_at: at }) =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const filesOf = ({ inputs }) =>
  ["points", "explanations", "originals"].flatMap((role) => inputs[role]?.name ?? []).join(", ");

export const modelOf = ({ model, inputs }) =>
  [modelName(model, inputs.model?.name), ...(inputs.others ?? []).map(({ name }) => name)].join(" → ");

export const withShare = (part, whole) => `${grouped(part)} (${percent(part, whole)})`;

export const groupName = ({ by, group, small }) => `${by}: ${group}${small ? " (few people)" : ""}`;

export const unreadableRows = ({ unreadable }) =>
  unreadable > 0 && warning(`${count(unreadable, "row")} could not be read. The bundle says why.`);

/** A table in a card of its own, if it has rows. */
export const listed = (title, headings, rows, remark) =>
  rows.length > 0 && card(title, table(title, headings, rows), h("p", { class: "remark" }, remark));

export function findings(kind, record, ...content) {
  const saving = (part, extension) => (signal) =>
    download(`${kind}-${record.id}.${extension}`, `/${kind}s/${record.id}/${part}`, signal);
  return card(
    "Findings",
    h("p", { class: "remark" }, [filesOf(record), modelOf(record), startOf(record)].join(" · ")),
    !record.inputs.features && withoutFeatureFile(),
    warnings(Object.values(record.inputs).map((file) => file.warning)),
    content,
    actions(
      actionButton("Download report", saving("report", "html")),
      actionButton("Download bundle", saving("bundle", "zip")),
    ),
    h("p", { class: "remark" }, "The report is a page to print. The bundle holds every row and certificate."),
  );
}
