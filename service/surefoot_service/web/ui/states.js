// The states that every part of the page goes through: empty, waiting, failed, and the three verdicts.

import { fill, h, s } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { Problem } from "../lib/problem.js";
import { withoutFlags } from "../lib/words.js";

const SHAPES = {
  proved: "M4.5 8.4 7 10.8l4.5-5.2",
  refuted: "M5.3 5.3l5.4 5.4m0-5.4-5.4 5.4",
  unknown: "M6 6.2c0-2.5 4-2.5 4 0C10 7.7 8 7.6 8 9.2M8 11.7v.1",
};

/** Each of "proved", "refuted" and "unknown" has its own shape, and always stands beside words. */
const icon = (state) =>
  s(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    s("circle", { cx: 8, cy: 8, r: 8 }),
    s("path", { d: SHAPES[state] }),
  );

export const badge = (state, words) => h("span", { class: `badge ${state}` }, icon(state), words);

export const verdict = (state, title, ...details) =>
  h(
    "div",
    { class: `verdict ${state}`, role: "status" },
    icon(state),
    h("div", {}, h("p", { class: "title" }, title), paragraphs(details)),
  );

export const unknown = (what, reason) =>
  verdict("unknown", `Unknown: ${what}`, reason && sentence(withoutFlags(reason)), "This proves nothing either way.");

export const waiting = (words) => h("p", { class: "waiting", role: "status" }, words);

export const empty = (title, ...content) => h("div", { class: "empty" }, h("h2", {}, title), content);

export const note = (...content) => h("p", { class: "note" }, content);

export const warning = (...content) => h("p", { class: "note warning" }, content);

/** The server's warnings, of which any may be absent. */
export const warnings = (texts) => texts.filter(Boolean).map((text) => warning(withoutFlags(text)));

export function failure(error, retry) {
  const again = h("button", { type: "button", onclick: retry }, "Try again");
  const title = h("p", { class: "title" }, "That did not work");
  return h("div", { class: "failure", role: "alert" }, title, h("p", {}, messageOf(error)), again);
}

/** Anything but a Problem is a fault of the page's own, and also goes to the console. */
export function messageOf(error) {
  if (error instanceof Problem) return error.message;
  reportError(error);
  return "Something went wrong in this page. Reload it, and try again.";
}

/** `words`, and a way to abort `running`, after which `slot` says so and takes the focus. */
export function cancellable(slot, words, running) {
  function onclick() {
    running.abort();
    fill(slot, h("p", { class: "remark", tabindex: -1 }, "Cancelled.")).firstChild.focus();
  }
  return h(
    "p",
    { class: "waiting", role: "status" },
    words,
    h("button", { type: "button", class: "link", onclick }, "Cancel"),
  );
}

/**
 * Fill `slot` with what `work(signal)` gives, showing `words` meanwhile, and a way to try again if it fails.
 * The work ends with `within`. What the user asked for `alone` has a Cancel of its own.
 */
export async function load(slot, words, work, { within, alone = false } = {}) {
  const running = new AbortController();
  const signal = within ? AbortSignal.any([within, running.signal]) : running.signal;
  const retry = () => load(slot, words, work, { within, alone: Boolean(within) });
  fill(slot, alone ? cancellable(slot, words, running) : waiting(words));
  try {
    const content = await work(signal);
    if (!signal.aborted) fill(slot, content);
  } catch (error) {
    if (!signal.aborted) fill(slot, failure(error, retry));
  }
}

const paragraphs = (texts) => texts.filter(Boolean).map((text) => h("p", {}, text));
