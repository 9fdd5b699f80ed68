// A form in a modal dialog.

import { fill, h, newId } from "../lib/dom.js";
import { clearErrors, showAtField } from "./fields.js";
import { messageOf, waiting } from "./states.js";

/**
 * Resolves with what `submit` gives, or with null if the dialog is dismissed. It stays open while `submit` fails.
 * `submit(signal)` is aborted when the dialog closes.
 */
export function dialog({ title, fields, action, submit, wide = false }) {
  const [id, status] = [newId(), h("div")];
  const closing = new AbortController();
  const button = h("button", { class: "primary" }, action);
  const cancel = h("button", { type: "button", onclick: () => element.close() }, "Cancel");
  const buttons = h("div", { class: "foot stack" }, status, h("div", { class: "actions" }, button, cancel));
  const form = h("form", { class: "stack", onsubmit }, h("h2", { id }, title), fields, buttons);
  const element = h("dialog", { "aria-labelledby": id, class: wide && "wide" }, form);
  let result = null;

  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaBusy) return;
    clearErrors(form);
    button.ariaBusy = "true";
    fill(status, waiting("Checking…"));
    try {
      result = await submit(closing.signal);
      element.close();
    } catch (error) {
      if (closing.signal.aborted) return;
      fill(status, !showAtField(form, error) && h("p", { class: "error", role: "alert" }, messageOf(error)));
    }
    button.ariaBusy = null;
  }

  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      closing.abort();
      element.remove();
      resolve(result);
    });
  });
}
