// The frame of a view: a form, and beside it the answer to the latest question that the form asked.

import { fill, h } from "../lib/dom.js";
import { recall, remember } from "../lib/memory.js";
import { may } from "../lib/role.js";
import { clearErrors, showAtField } from "./fields.js";
import { failure, note, waiting } from "./states.js";

/**
 * `read()` gives the question or throws a Problem. `answer(question, signal, show)` calls `show` with its content,
 * as often as it likes. `fields` stand above the button and `below` under it; `after` follows the answer.
 */
export function workspace({ title, lead, fields, action, below, intro, after, busy, read, answer, wide = false }) {
  if (!may("analyst")) [fields, below, intro] = [null, null, h("div")];
  const output = h("div", { class: "answer stack" }, intro);
  const stale = h("div", { class: "stale", role: "status" });
  const button = may("analyst")
    ? h("button", { class: "primary", onclick: (event) => event.detail > 1 && event.preventDefault() }, action)
    : note(
        "Your key is an auditor’s. It opens audits, portfolios and comparisons, and verifies certificates. It starts no work.",
      );
  const cancel = h("button", { type: "button", class: "cancel", hidden: true, onclick: stop }, "Cancel");
  const again = h("button", { type: "button", onclick: submit }, "Ask again");
  const form = h("form", { class: "card stack", "aria-label": title, novalidate: true }, fields, button, below);
  const toForm = () => form.querySelector("select").focus();
  const back = h("button", { type: "button", class: "skip", onclick: toForm }, "Back to the form");
  const results = h("div", { class: "results", tabindex: -1 }, may("analyst") && back, stale, output, cancel, after);
  let running = null;
  /** Whether the form, as it stands, is being answered. */
  let asked = false;

  /** Abandon the work in hand for `work(signal, show)`. Only the form's own questions can be cancelled here. */
  async function run(words, work, retry = () => run(words, work)) {
    cancel.hidden = retry !== submit;
    running?.abort();
    const { signal } = (running = new AbortController());
    const show = (...content) => signal.aborted || fill(output, content);
    fill(stale);
    show(h("div", { class: "card" }, waiting(words)));
    const { top } = results.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) results.scrollIntoView();
    try {
      await work(signal, show);
    } catch (error) {
      if (!signal.aborted) show(showAtField(form, error) ? intro : failure(error, retry));
    }
    if (!signal.aborted) [asked, cancel.hidden] = [false, true];
  }

  function stop() {
    running.abort();
    [asked, cancel.hidden] = [false, true];
    for (const part of output.querySelectorAll(".waiting")) part.replaceWith(note("Cancelled."));
    results.focus({ preventScroll: true });
  }

  /** Trying again reads the form again, as it may be about someone else by now. */
  function submit() {
    clearErrors(form);
    try {
      const question = read();
      // The next Tab should lead into the answer, and not through the rest of the form.
      if ([button, again].includes(document.activeElement)) results.focus({ preventScroll: true });
      asked = true;
      run(busy, (signal, show) => answer(question, signal, show), submit);
    } catch (error) {
      if (!showAtField(form, error)) run(busy, () => Promise.reject(error), submit);
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!asked) submit();
  });
  form.addEventListener("input", (event) => {
    asked = false;
    clearErrors(event.target.closest(".field") ?? form);
    if (!output.contains(intro)) fill(stale, note("The form has changed since this answer.", again));
  });

  keepTyped(form, title);
  const heading = h("div", { class: "heading" }, h("h1", {}, title), h("p", {}, lead));
  const element = [heading, h("div", { class: wide ? "workspace wide" : "workspace" }, form, results)];
  return { element, run, submit };
}

/** Boxes keep their text over a reload. An applicant's are kept by person, and an amount by model. */
function keepTyped(form, title) {
  for (const field of form.querySelectorAll(".field:not(.feature, .amount)")) {
    field.querySelectorAll("[type=text]").forEach((input, at) => {
      const name = `${title}:${field.dataset.field}:${at}`;
      input.value = recall(name) ?? input.value;
      input.dispatchEvent(new Event("input"));
      field.addEventListener("input", () => remember(name, input.value));
    });
  }
}
