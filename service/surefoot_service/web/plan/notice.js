// What a lender must tell the applicant: the reasons, whether a protected feature decides, and the notice itself.

import { h } from "../lib/dom.js";
import { printOnly, save } from "../lib/files.js";
import { capital, rounded, sentence } from "../lib/format.js";
import { labelled, labelOf } from "../lib/words.js";
import { actionButton, actions, disclosure, table } from "../ui/parts.js";
import { badge, verdict, warning } from "../ui/states.js";

const ITEM = /^(-|\d+\.) /;

export function protectedFinding({ model, body }, { depends_on_protected: depends, protected: part }) {
  if (!model.features.some((feature) => feature.protected)) return null;
  if (depends === false)
    return h(
      "p",
      {},
      badge("proved", "Proved."),
      " Protected features alone cannot change today’s decision. Proxies are not tested.",
    );
  if (!depends)
    return h("p", {}, badge("unknown", "Unknown"), " whether today’s decision rests on a protected feature.");
  const other = Object.entries(part.counterexample).filter(([name, value]) => value !== body.point[name]);
  const values = other.map(([name, value]) => `${labelOf(model, name)} at ${rounded(value, 6)}`).join(", ");
  return verdict("refuted", "Today’s decision rests on a protected feature", `It would differ with ${values}.`);
}

export function mainReasons({ model }, { reasons }) {
  const cells = ({ feature, value, typical }) => [
    capital(labelOf(model, feature)),
    rounded(value, 6),
    rounded(typical, 6),
  ];
  const headings = ["What counts most against them", "Theirs", "Typical of those who get it"];
  return reasons?.length > 0 && table("Main reasons", headings, reasons.map(cells));
}

/** `part` tells one plan's file from another's. */
export function notice({ model, body }, { letter, letter_html: page, withheld }, part = "") {
  if (!model.feature_file) return h("p", {}, "No notice is offered without a feature file.");
  if (withheld) return warning(sentence(`No notice is written: ${labelled(model, withheld)}`));
  if (!letter) return null;
  const name = ["notice", body.id ?? new Date().toISOString().slice(0, 19), part]
    .join(" ")
    .trim()
    .replace(/[^\p{L}\d]+/gu, "-");
  return [
    disclosure("Notice to the applicant", laidOut(letter)),
    actions(
      actionButton("Print notice", () => printOnly(laidOut(letter))),
      actionButton("Download notice", () => save(`${name}.html`, page)),
      actionButton("Download as text", () => save(`${name}.txt`, letter)),
    ),
  ];
}

/** The text's own words, as the page may not parse the HTML. A paragraph of several lines starts with its heading. */
function laidOut(letter) {
  const line = (words, at, { length }) =>
    at === 0 && length > 1
      ? h("h3", {}, words)
      : h("p", { class: ITEM.test(words) && "item" }, words.replace(/^- /, "• "));
  const parts = letter
    .trim()
    .split("\n\n")
    .map((part) => h("div", {}, part.split("\n").map(line)));
  return h("div", { class: "letter" }, h("h2", {}, "Notice about your application"), parts);
}
