// A plan as before-and-after bars with their tolerance bands, and a counterexample drawn against them.

import { h } from "../lib/dom.js";
import { capital, clamp, exact, rounded, roundedDown, roundedUp } from "../lib/format.js";
import { band, isNumeric } from "../lib/noise.js";
import { waitedFor, waitInWords } from "../lib/steps.js";
import { disclosure, legend, table } from "./parts.js";

const HEADROOM = 1.04;
const DIGITS = 4;

/** A proved plan is shown to its last digit, and its bands are rounded inwards, so that all that is shown is covered. */
const PROVED = { name: "Room for error", value: exact, low: roundedUp, high: roundedDown };
const TESTED = { name: "Range tested", value: (value) => rounded(value, 6), low: rounded, high: rounded };

/**
 * `plan` has `point`, `delta` and `changes`, which is null where the starting point is not known. `noise` says
 * whether the features that stay put have bands too. A band is called room for error only if it was `proved`.
 */
export function moves(model, plan, { noise = "all", counterexample = null, proved = true } = {}) {
  const wording = proved ? PROVED : TESTED;
  const rows = model.features.map((feature) => {
    const change = Object.hasOwn(plan.changes ?? {}, feature.name) ? plan.changes[feature.name] : null;
    const after = plan.point[feature.name];
    const before = plan.changes ? (change ? change.from : after) : "not given";
    const range = change || noise === "all" ? band(feature, after, plan.delta) : null;
    return { feature, change, before, after, range, failing: counterexample?.[feature.name] };
  });
  const changed = rows.filter((row) => row.change);
  const waited = waitedFor(model, plan);
  const items = changed.filter((row) => !waited.includes(row.feature.name)).map((row) => move(row, wording));
  const drawn = items.length > 0;
  if (plan.wait)
    items.unshift(
      waitStep(
        model,
        plan,
        changed.filter((row) => waited.includes(row.feature.name)),
        wording,
      ),
    );
  const key = legend(
    ["before", "Now"],
    ["after", "Plan"],
    changed.some((row) => row.range) && ["band", wording.name],
    counterexample && ["failing", "Counterexample"],
  );
  return [
    items.length > 0 && [h("ul", { class: "moves" }, items), drawn && key],
    rows.length > 0 && everyValue(rows, wording, counterexample),
  ];
}

function waitStep(model, plan, rows, { value }) {
  const grown = rows.map(({ feature, before, after }) =>
    h("p", { class: "remark" }, `${capital(feature.label)}: ${value(before)} → ${value(after)}`),
  );
  const words = h("p", { class: "wait" }, h("strong", {}, waitInWords(model, plan)));
  return h("li", {}, words, h("div", {}, grown));
}

function move(row, wording) {
  const { feature, before, after, range, failing } = row;
  const words = h(
    "div",
    {},
    h("p", { class: "name" }, capital(feature.label)),
    h("p", { class: "change" }, `${wording.value(before)} → `, h("strong", {}, wording.value(after))),
  );
  const remark = [
    range && `${wording.name}: ${ends(range, wording)}`,
    failing != null && `Counterexample: ${rounded(failing, range ? digitsFor(range) : DIGITS)}`,
  ];
  const picture = isNumeric(feature) &&
    after !== null && [bars(row), h("p", { class: "remark" }, remark.filter(Boolean).join(" · "))];
  return h("li", {}, words, h("div", {}, picture));
}

/** Bars start at zero, and each row has its own scale. */
function bars({ before, after, range, failing }) {
  const values = [0, before, after, ...(range ?? []), failing ?? after];
  const [low, high] = [HEADROOM * Math.min(...values), HEADROOM * Math.max(...values)];
  const share = (length) => `${(100 * length) / (high - low || 1)}%`;
  const span = (kind, from, to) =>
    h("span", { class: kind, style: { left: share(Math.min(from, to) - low), width: share(Math.abs(to - from)) } });
  return h(
    "div",
    { class: "bars", "aria-hidden": "true" },
    span("before", 0, before),
    range && span("band", ...range),
    span("after", 0, after),
    failing != null && h("span", { class: "failing", style: { left: share(failing - low) } }),
  );
}

function everyValue(rows, wording, counterexample) {
  const headings = ["Feature", "Now", "Plan", wording.name, ...(counterexample ? ["Counterexample"] : [])];
  const cells = rows.map(({ feature, change, before, after, range, failing }) => [
    capital(feature.label),
    wording.value(before),
    change ? h("strong", {}, wording.value(after)) : wording.value(after),
    range ? ends(range, wording) : "none",
    ...(counterexample ? [rounded(failing, range ? digitsFor(range) + 2 : 7)] : []),
  ]);
  return disclosure("Every value", table("Every value", headings, cells));
}

const ends = (range, { low, high }) => `${low(range[0], digitsFor(range))} to ${high(range[1], digitsFor(range))}`;

/** Narrow bands get more digits, so that their ends differ. */
function digitsFor([low, high]) {
  const narrowness = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low)) || 0;
  return clamp(Math.ceil(narrowness) + 2, [DIGITS, 14]);
}
