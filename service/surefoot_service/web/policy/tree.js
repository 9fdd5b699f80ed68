// A decision tree as an outline, in which the path of one state can be lit.

import { h } from "../lib/dom.js";
import { save } from "../lib/files.js";
import { count, percent, rounded } from "../lib/format.js";
import { labelOf } from "../lib/words.js";
import { actionButton, actions, card } from "../ui/parts.js";
import { badge } from "../ui/states.js";
import { leavesWithin } from "./overlap.js";

export const SAME = "same as contrast";

/** The nodes from the root to the leaf that holds `state`. */
function pathOf(node, state) {
  if ("leaf" in node) return [node];
  const value = state[node.feature];
  const answer = node.values ? node.values.includes(value) : value <= node.threshold;
  return [node, ...pathOf(node[answer], state)];
}

export const leafFor = (tree, state) => tree.leaves[pathOf(tree.root, state).at(-1).leaf];

/** A leaf that agrees with the contrast also names the actions of `within`, which are leaves of the complete tree. */
export const leafPill = ({ label, verdict }, within) => [
  h("span", { class: label === SAME ? "leaf same" : "leaf" }, label),
  badge(verdict, verdict),
  label === SAME && h("span", { class: "within" }, `which is ${actionsOf(within)}`),
];

function actionsOf(leaves) {
  const labels = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(
    new Set(leaves.map(({ label }) => label).sort()),
  );
  return leaves.every(({ verdict }) => verdict === "proved") ? labels : `perhaps ${labels}`;
}

export function treeCard(title, meaning, tree, complete, model) {
  const items = new Map();

  function item(node, path, answer) {
    const leaf = tree.leaves[node.leaf];
    const edge = answer && h("span", { class: "edge" }, `${answer}:`);
    const words = leaf
      ? leafPill(leaf, leaf.label === SAME && leavesWithin(complete, path))
      : `${labelOf(model, node.feature)}${node.text.slice(node.feature.length)}?`;
    const branch = (holds) => item(node[holds], [...path, [node, holds]], holds ? "True" : "False");
    const below = leaf ? leaf.counterexample && counterexample(model, leaf) : h("ul", {}, branch(true), branch(false));
    items.set(node, h("li", {}, h("div", { class: "node" }, edge, words), below));
    return items.get(node);
  }

  /** Light the path of `state`, and give its leaf. */
  function light(state) {
    const path = pathOf(tree.root, state);
    for (const [node, element] of items) element.setAttribute("aria-current", path.includes(node));
    return leafFor(tree, state);
  }

  const outline = h("ul", { class: "tree" }, item(tree.root, []));
  const element = card(
    title,
    h("p", { class: "remark" }, meaning),
    standing(tree),
    h("div", { class: "scroller", role: "group", "aria-label": `${title}, as an outline`, tabindex: 0 }, outline),
    actions(actionButton("Download as SVG", () => save(`${title.toLowerCase().replace(" ", "-")}.svg`, tree.svg))),
  );
  return { title, element, light };
}

function standing({ exact: isExact, leaves, depth, fidelity }) {
  const having = (verdict) => leaves.filter((leaf) => leaf.verdict === verdict).length;
  const tally = ["proved", "refuted", "unknown"].filter(having).map((verdict) => `${having(verdict)} ${verdict}`);
  const [state, words] = isExact
    ? ["proved", "Exact: every leaf is proved"]
    : having("refuted")
      ? ["refuted", "Not exact"]
      : ["unknown", "Not known to be exact"];
  const size = `${count(leaves.length, "leaf", "leaves")} (${tally.join(", ")}), depth ${depth}.`;
  const tested = fidelity !== null && ` Right on ${percent(fidelity)} of test states.`;
  return h("div", {}, badge(state, words), h("p", { class: "remark" }, size, tested));
}

function counterexample(model, { counterexample: point }) {
  const values = Object.entries(point).map(([name, value]) => `${labelOf(model, name)} = ${rounded(value, 7)}`);
  return h("details", { class: "remark" }, h("summary", {}, "Where it is wrong"), values.join(", "));
}
