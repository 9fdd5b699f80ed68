// The latest audits on the server, to open again.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { modelName } from "../ui/models.js";
import { card, table } from "../ui/parts.js";
import { load } from "../ui/states.js";

const LATEST = 10;
const HEADINGS = ["Started", "Model", "δ", "Rows", "State"];

export function auditHistory(onOpen) {
  const slot = h("div");

  function cells({ id, model, settings, total, state, created_at: created }) {
    const started = new Date(created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    const open = h("button", { type: "button", class: "link", onclick: () => onOpen(id) }, started);
    return [open, modelName(model), settings.delta, total, capital(state)];
  }

  const refresh = () =>
    load(slot, "Loading…", async () => {
      const audits = await get(`/audits?limit=${LATEST}`);
      return audits.length ? table("Audits", HEADINGS, audits.map(cells)) : h("p", { class: "remark" }, "None yet.");
    });

  refresh();
  return { element: card("Earlier audits", slot), refresh };
}
