// The verdict on a range of light, with the failing picture beside the original.

import { h } from "../lib/dom.js";
import { bytesOf, save } from "../lib/files.js";
import { exact, interval, quoted, rounded, sentence } from "../lib/format.js";
import { certificateActions } from "../ui/certificate.js";
import { actionButton, actions } from "../ui/parts.js";
import { unknown, verdict } from "../ui/states.js";

const rangeInWords = ({ contrast, brightness }) =>
  `contrast ${interval(contrast)} and brightness ${interval(brightness)}`;

export const figure = (picture, title, remark) =>
  h("figure", { class: "picture" }, picture, h("figcaption", {}, h("strong", {}, title), h("span", {}, remark)));

export const originalFigure = (picture) =>
  figure(h("img", { src: picture.image, alt: "The original" }), "Original", `Read as ${quoted(picture.class)}`);

export function outcome(result, narrowTo) {
  const { picture, counterexample, proved_range: proved } = result;
  const saveFailure = () => save("counterexample.png", bytesOf(counterexample.image));
  const narrower = result.verdict !== "robust" && proved;
  return h(
    "section",
    { class: "card stack", "aria-label": "Verdict" },
    heading(result),
    counterexample && comparison(picture, counterexample),
    narrower && h("p", {}, `The largest range proved around the original has ${rangeInWords(proved)}.`),
    picture && h("p", { class: "remark" }, preparation(picture)),
    actions(
      narrower && h("button", { type: "button", onclick: () => narrowTo(proved) }, "Use the proved range"),
      counterexample && actionButton("Save failing picture", saveFailure),
      certificateActions(result),
    ),
  );
}

function heading(result) {
  const { target, counterexample: failing, reason } = result;
  if (result.verdict === "unknown") return unknown("this range was neither proved nor refuted", reason);
  if (!failing) {
    return verdict(
      "proved",
      `Proved: ${quoted(target)} throughout this range`,
      `It holds for every light with ${rangeInWords(result)}.`,
    );
  }
  const light = `contrast ${exact(failing.contrast)} and brightness ${exact(failing.brightness)}`;
  return verdict(
    "refuted",
    `Refuted: not always ${quoted(target)}`,
    `At ${light}, the model gives ${quoted(failing.class)}.`,
  );
}

function comparison(picture, failing) {
  const title = `α = ${rounded(failing.contrast)}, β = ${rounded(failing.brightness)}`;
  const saved =
    failing.saved_class === failing.class ? "" : `, but as ${quoted(failing.saved_class)} once saved in 8 bits`;
  const image = h("img", { src: failing.image, alt: "The failing picture" });
  const remark = `Read as ${quoted(failing.class)}${saved}`;
  return h("div", { class: "pair" }, originalFigure(picture), figure(image, title, remark));
}

function preparation({ steps, size }) {
  const prepared = steps.length ? sentence(`the picture was ${steps.join(", then ")}`) : "The picture was not resized.";
  return `${prepared} The answer is about those ${size.join(" × ")} pixels, relit without rounding.`;
}
