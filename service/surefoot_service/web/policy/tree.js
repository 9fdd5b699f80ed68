// A decision tree as an outline, in which the path of one state can be lit.

import { h } from "../lib/dom.js";
import { save } from "../lib/files.js";
import { count, percent, rounded } from "../lib/format.js";
import { actionButton, actions, card } from "../ui/parts.js";
import { badge } from "../ui/states.js";

export const SAME = "same as contrast";

/** The nodes from the root to the leaf that holds `state`. */
function pathOf(node, state) {
  if ("leaf" in node) return [node];
  const value = state[node.feature];
  const answer = node.values ? node.values.includes(value) : value <= node.threshold;
  return [node, ...pathOf(node[answer], state)];
}

export const leafFor = (tree, state) => tree.leaves[pathOf(tree.root, state).at(-1).leaf];

/** A leaf that agrees with the contrast may span several actions, so `action` is that of one state. */
export const leafPill = ({ label, verdict }, action) => [
  h("span", { class: label === SAME ? "leaf same" : "leaf" }, label, label === SAME && action && ` (${action})`),
  badge(verdict, verdict),
];

export function treeCard(title, meaning, tree) {
  const items = new Map();

  function item(node, answer) {
    const leaf = tree.leaves[node.leaf];
    const edge = answer && h("span", { class: "edge" }, `${answer}:`);
    const line = h("div", { class: "node" }, edge, leaf ? leafPill(leaf) : `${node.text}?`);
    const branches = !leaf && h("ul", {}, item(node.true, "True"), item(node.false, "False"));
    items.set(node, h("li", {}, line, leaf?.counterexample && counterexample(leaf.counterexample), branches));
    return items.get(node);
  }

  /** Light the path of `state`, and give its leaf. */
  function light(state) {
    const path = pathOf(tree.root, state);
    for (const [node, element] of items) element.setAttribute("aria-current", path.includes(node));
    return leafFor(tree, state);
  }

  const outline = h("ul", { class: "tree" }, item(tree.root));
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

function counterexample(point) {
  const values = Object.entries(point).map(([name, value]) => `${name} = ${rounded(value, 7)}`);
  return h("details", { class: "remark" }, h("summary", {}, "Where it is wrong"), values.join(", "));
}
