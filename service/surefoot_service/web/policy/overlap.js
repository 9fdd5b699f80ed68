// What the complete tree does within a leaf of the contrastive one. A path is a list of [question, answer].

/** The leaves of `tree` that a state on `path` may reach. */
export function leavesWithin(tree, path, node = tree.root) {
  if ("leaf" in node) return [tree.leaves[node.leaf]];
  return [true, false]
    .filter((answer) => !path.some((step) => excludes(step, [node, answer])))
    .flatMap((answer) => leavesWithin(tree, path, node[answer]));
}

function excludes(...steps) {
  const [[yes, affirmed], [other, both]] = steps[0][1] ? steps : steps.toReversed();
  if (!affirmed || yes.feature !== other.feature || Boolean(yes.values) !== Boolean(other.values)) return false;
  if (yes.values) return yes.values.every((value) => other.values.includes(value) !== both);
  return !both && yes.threshold <= other.threshold;
}
