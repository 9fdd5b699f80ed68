// The building blocks of an answer.

import { fill, h } from "../lib/dom.js";
import { cancellable, messageOf } from "./states.js";

const MOMENT_MS = 500;

export const card = (title, ...content) =>
  h("section", { class: "card stack", "aria-label": title }, h("h2", {}, title), content);

export const disclosure = (title, ...content) =>
  h("details", {}, h("summary", {}, title), h("div", { class: "stack" }, content));

export const actions = (...buttons) => h("div", { class: "actions" }, buttons);

export function bullets(texts) {
  const items = texts.map((text) => h("li", {}, text));
  return h("ul", { class: "bullets" }, items);
}

/** A row of figures, each given as [label, value, remark]. */
export const facts = (...entries) =>
  h(
    "dl",
    { class: "facts" },
    entries.filter(Boolean).map(([label, value, remark]) => {
      const small = remark && h("dd", { class: "remark" }, remark);
      return h("div", {}, h("dt", {}, label), h("dd", {}, value), small);
    }),
  );

export function table(label, headings, rows) {
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  const element = h("table", {}, h("thead", {}, head), h("tbody", {}, body));
  return h("div", { class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, element);
}

/** `entries` are [class of the swatch, words]. */
export const legend = (...entries) =>
  h(
    "ul",
    { class: "legend" },
    entries.filter(Boolean).map(([kind, words]) => h("li", {}, h("span", { class: `swatch ${kind}` }), words)),
  );

/** A button for a small job. What `work(signal)` gives, or its failure, is shown beside it, and Cancel if it lasts. */
export function actionButton(label, work) {
  const result = h("div", { class: "outcome", role: "status" });
  const button = h("button", { type: "button", onclick }, label);

  async function onclick() {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const running = new AbortController();
    const slow = setTimeout(() => fill(result, cancellable(result, "Working…", running)), MOMENT_MS);
    try {
      fill(result, await work(running.signal));
    } catch (error) {
      if (!running.signal.aborted) fill(result, h("p", { class: "error" }, messageOf(error)));
    }
    clearTimeout(slow);
    button.ariaBusy = null;
  }

  return [button, result];
}
