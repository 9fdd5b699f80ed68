// The frame of a view: a form, and beside it the answer to the latest question that the form asked.

import { fill, h } from "../lib/dom.js";
import { clearErrors, showAtField } from "./fields.js";
import { failure, note, waiting } from "./states.js";

/**
 * `read()` gives the question or throws a Problem. `answer(question, signal, show)` calls `show` with its content,
 * as often as it likes. `fields` stand above the button and `below` under it; `after` follows the answer.
 */
export function workspace({ title, lead, fields, action, below, intro, after, busy, read, answer, wide = false }) {
  const output = h("div", { class: "answer stack" }, intro);
  const stale = h("div", { class: "stale", role: "status" });
  const button = h("button", { class: "primary" }, action);
  const again = h("button", { type: "button", onclick: submit }, "Ask again");
  const form = h("form", { class: "card stack", "aria-label": title, novalidate: true }, fields, button, below);
  const results = h("div", { class: "results", tabindex: -1 }, stale, output, after);
  let running = null;

  /** Abandon the work in hand for `work(signal, show)`. */
  async function run(words, work) {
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
      if (!signal.aborted) show(showAtField(form, error) ? intro : failure(error, () => run(words, work)));
    }
  }

  function submit() {
    clearErrors(form);
    try {
      const question = read();
      // The next Tab should lead into the answer, and not through the rest of the form.
      if ([button, again].includes(document.activeElement)) results.focus({ preventScroll: true });
      run(busy, (signal, show) => answer(question, signal, show));
    } catch (error) {
      if (!showAtField(form, error)) run(busy, () => Promise.reject(error));
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  form.addEventListener("input", (event) => {
    clearErrors(event.target.closest(".field") ?? form);
    if (!output.contains(intro)) fill(stale, note("The form has changed since this answer.", again));
  });

  const heading = h("div", { class: "heading" }, h("h1", {}, title), h("p", {}, lead));
  const element = [heading, h("div", { class: wide ? "workspace wide" : "workspace" }, form, results)];
  return { element, run, submit };
}
