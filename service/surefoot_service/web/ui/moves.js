// A plan as before-and-after bars with their tolerance bands, and a counterexample drawn against them.

import { h } from "../lib/dom.js";
import { capital, exact, rounded, roundedDown, roundedUp } from "../lib/format.js";
import { band, isNumeric } from "../lib/noise.js";
import { disclosure, legend, table } from "./parts.js";

const HEADROOM = 1.04;
const DIGITS = 4;

/**
 * `plan` has `point`, `delta` and `changes`, which is null where the starting point is not known. `noise` says
 * whether the features that stay put have bands too. A band is called room for error only if it was `proved`.
 */
export function moves(model, plan, { noise = "all", counterexample = null, proved = true } = {}) {
  const bandName = proved ? "Room for error" : "Range tested";
  const rows = model.features.map((feature) => {
    const change = Object.hasOwn(plan.changes ?? {}, feature.name) ? plan.changes[feature.name] : null;
    const after = plan.point[feature.name];
    const range = change || noise === "all" ? band(feature, after, plan.delta) : null;
    const before = plan.changes ? (change?.from ?? after) : "not given";
    return { feature, change, before, after, range, failing: counterexample?.[feature.name] };
  });
  const changed = rows.filter((row) => row.change);
  const key = legend(
    ["before", "Now"],
    ["after", "Plan"],
    changed.some((row) => row.range) && ["band", bandName],
    counterexample && ["failing", "Counterexample"],
  );
  return [
    changed.length > 0 && [
      h(
        "ul",
        { class: "moves" },
        changed.map((row) => move(row, bandName)),
      ),
      key,
    ],
    rows.length > 0 && everyValue(rows, bandName, counterexample),
  ];
}

function move(row, bandName) {
  const { feature, before, after, range, failing } = row;
  const words = h(
    "div",
    {},
    h("p", { class: "name" }, capital(feature.label)),
    h("p", { class: "change" }, `${exact(before)} → `, h("strong", {}, exact(after))),
  );
  const remark = [
    range && `${bandName}: ${inside(range)}`,
    failing != null && `Counterexample: ${rounded(failing, DIGITS)}`,
  ];
  const picture = isNumeric(feature) && [bars(row), h("p", { class: "remark" }, remark.filter(Boolean).join(" · "))];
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

function everyValue(rows, bandName, counterexample) {
  const headings = ["Feature", "Now", "Plan", bandName, ...(counterexample ? ["Counterexample"] : [])];
  const cells = rows.map(({ feature, change, before, after, range, failing }) => [
    capital(feature.label),
    exact(before),
    change ? h("strong", {}, exact(after)) : exact(after),
    range ? inside(range) : "none",
    ...(counterexample ? [exact(failing)] : []),
  ]);
  return disclosure(`All ${rows.length} values`, table("Every value", headings, cells));
}

/** Rounded inwards, so that nothing is shown that was not covered. Narrow bands get more digits. */
function inside([low, high]) {
  const narrowness = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low)) || 0;
  const digits = Math.min(14, Math.max(DIGITS, Math.ceil(narrowness) + 2));
  return `${roundedUp(low, digits)} to ${roundedDown(high, digits)}`;
}
