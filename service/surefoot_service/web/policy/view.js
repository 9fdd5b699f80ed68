// The Policy view: a whole model as decision trees with proved leaves, beside the maze where there is one.

import { post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { Problem } from "../lib/problem.js";
import { numberField, timeoutField } from "../ui/fields.js";
import { isSameGraph, modelName, modelPicker } from "../ui/models.js";
import { card } from "../ui/parts.js";
import { empty, note, unknown } from "../ui/states.js";
import { workspace } from "../ui/workspace.js";
import { mazeGrid } from "./maze.js";
import { leafFor, leafPill, SAME, treeCard } from "./tree.js";

const MAZE_CONTRAST = "The contrast is a simple rule: below row 10 go up, otherwise go down, and if blocked, stay.";

export async function policyView() {
  const picker = await modelPicker({ kind: "tabular", initial: "maze" });
  const none = "None, or the maze’s own rule";
  const contrast = await modelPicker({ name: "contrast", label: "Contrast with", kind: "tabular", none });
  const limits = { min: 1, whole: true, optional: true };
  const leaves = numberField({ name: "max_leaves", label: "Most leaves (optional)", value: "", limits });
  const timeout = timeoutField(30);

  function readContrast() {
    const other = contrast.read();
    if (other && isSameGraph(other, picker.read()))
      throw new Problem("This is the same model, so they agree everywhere.", "contrast");
    return other?.id;
  }

  return workspace({
    title: "A whole policy, one proved leaf at a time",
    lead: "Turn a network into a decision tree that a person can read, and prove each leaf against the network.",
    fields: [picker.element, contrast.element, leaves.element, timeout.element],
    action: "Explain",
    intro: empty(
      "No trees yet",
      h("p", {}, "Press “Explain” to see how the bundled network finds its way through a maze."),
      h(
        "p",
        {},
        "The complete tree gives its action everywhere. The contrastive tree shows where it departs from a rule.",
      ),
    ),
    busy: "Fitting the trees and proving their leaves…",
    wide: true,
    read: () => ({
      model: picker.read(),
      contrast: readContrast(),
      max_leaves: leaves.read(),
      timeout: timeout.read(),
    }),
    async answer({ model, ...body }, signal, show) {
      const result = await post("/policies/explain", { ...body, model: model.id, certificate: false }, signal);
      show(explanation(result, model, body.contrast));
    },
  }).element;
}

function explanation(result, model, contrast) {
  if (!result.complete) return unknown("no tree was finished", result.reason);
  const against =
    result.maze && !contrast ? MAZE_CONTRAST : `The contrast is ${contrast ? modelName(contrast) : result.contrast}.`;
  const trees = [
    treeCard("Complete tree", "An answer for every state.", result.complete, result.complete, model),
    result.contrastive && treeCard("Contrastive tree", against, result.contrastive, result.complete, model),
  ].filter(Boolean);
  const remarks = [...result.warnings, result.reason].filter(Boolean).map((text) => note(sentence(text)));
  const cards = h(
    "div",
    { class: "trees" },
    trees.map((tree) => tree.element),
  );
  return [remarks, result.maze ? h("div", { class: "policy" }, mazeCard(result, trees), cards) : cards];
}

function mazeCard({ maze, complete, contrastive }, trees) {
  const reading = h("div", { class: "reading", role: "status" });
  const look = (state) => ({
    action: leafFor(complete, state).label,
    differs: contrastive !== null && leafFor(contrastive, state).label !== SAME,
  });

  function select(state) {
    const within = [leafFor(complete, state)];
    const lines = trees.map((tree) => h("p", {}, `${tree.title}: `, leafPill(tree.light(state), within)));
    fill(reading, h("p", {}, h("strong", {}, `In column ${state.x}, row ${state.y}`)), lines);
  }

  const hint = h(
    "p",
    { class: "remark" },
    "Arrows show the complete tree’s action. Click a cell, or use the arrow keys, to light its path.",
  );
  return card("Maze", hint, mazeGrid(maze, look, select), reading);
}
