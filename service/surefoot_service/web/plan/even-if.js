// Semi-factuals: how far each feature could go, on its own, with the decision proved to stay.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { exact, quoted } from "../lib/format.js";
import { underNoise } from "../lib/noise.js";
import { downloadCertificate } from "../ui/certificate.js";
import { disclosure } from "../ui/parts.js";
import { badge, note, unknown } from "../ui/states.js";

const SHOWN = 4;

const isBounded = ({ type, range }) => range !== null || type === "ordinal";

export async function evenIf({ model, body, delta }, decision, signal) {
  if (decision.class === null) return note("The model is tied on this applicant, so there is no decision to keep.");
  if (!model.features.some(isBounded)) return note("These statements need ranges, which a feature file gives.");
  const ask = (at) => post("/generate", { ...body, kind: "semifactual", delta: at, certificate: true }, signal);
  let result = await ask(delta);
  const fragile = result.status === "none_exists" && delta > 0;
  if (fragile) result = await ask(0);
  const warning =
    fragile &&
    note(`Today’s decision is so close that errors of δ = ${delta} can change it. What follows allows for no error.`);
  if (result.status !== "found") return [warning, unknown("no statement was proved", result.reason)];
  return [warning, statements(model, result, body.noise)];
}

function statements(model, result, noise) {
  const moved = [result, ...(result.alternatives ?? [])].filter(({ changes }) => Object.keys(changes).length);
  if (!moved.length) return note("No single number could be proved to move without changing the decision.");
  const list = (results) =>
    h(
      "ul",
      { class: "statements" },
      results.map((each) => statement(model, each)),
    );
  const scope = ` Each statement covers the whole way there, and holds ${underNoise(model, result.delta, noise)}.`;
  return [
    h("p", {}, badge("proved", "Proved."), scope),
    list(moved.slice(0, SHOWN)),
    moved.length > SHOWN && disclosure(`${moved.length - SHOWN} more`, list(moved.slice(SHOWN))),
  ];
}

function statement(model, result) {
  const [[name, { from, to }]] = Object.entries(result.changes);
  const label = h("strong", {}, model.features.find((feature) => feature.name === name).label);
  const rest = ` went from ${exact(from)} to ${exact(to)}, the decision would stay ${quoted(result.target)}.`;
  return h("li", {}, h("p", {}, "Even if ", label, rest), downloadCertificate(result, "Certificate"));
}
