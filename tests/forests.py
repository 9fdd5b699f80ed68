"""Random tree ensembles, as ONNX operators. A tree is a leaf's weights, or (feature, mode, at, nan, yes, no)."""

import numpy as np
from onnx import numpy_helper

MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")


def random_trees(rng, cuts, count, depth, outputs=1, modes=MODES, leaves=None, takes_nan=False):
    """`cuts` lists each feature's thresholds. Some tests of equality come in chains that share their true side.

    With `takes_nan`, a NaN is unequal to everything, as onnxruntime has it whatever the file says.
    """

    def grow(left):
        if not left or (left < depth and rng.random() < 0.15):
            return np.float32(rng.normal(size=outputs) if leaves is None else leaves())
        feature, mode, nan = int(rng.integers(len(cuts))), str(rng.choice(modes)), int(rng.integers(2))
        nan = 1 if takes_nan and mode == "NEQ" else nan
        yes, no = grow(left - 1), grow(left - 1)
        for at in rng.choice(cuts[feature], rng.integers(1, 4) if mode == "EQ" else 1):
            no = feature, mode, float(at), nan, yes, no
        return no

    return [grow(depth) for _ in range(count)]


def listed(trees, kind="target", doubles=False):
    """The attributes of TreeEnsembleRegressor, or for `kind` "class" of TreeEnsembleClassifier."""
    nodes, weights = [], []
    for number, tree in enumerate(trees):
        ids, first = {}, len(nodes)

        def add(node, number=number, ids=ids, first=first):
            if id(node) not in ids:
                ids[id(node)] = own = len(nodes) - first
                nodes.append([number, own, 0, "LEAF", 0.0, 0, 0, 0])
                if isinstance(node, tuple):
                    nodes[first + own][2:] = node[0], f"BRANCH_{node[1]}", *node[2:4], add(node[4]), add(node[5])
                else:
                    weights.extend((number, own, output, float(weight)) for output, weight in enumerate(node))
            return ids[id(node)]

        add(tree)
    names = "treeids nodeids featureids modes values missing_value_tracks_true truenodeids falsenodeids"
    attributes = {
        f"nodes_{name}": list(each) for name, each in zip(names.split(), zip(*nodes, strict=True), strict=True)
    }
    for name, each in zip(("treeids", "nodeids", "ids", "weights"), zip(*weights, strict=True), strict=True):
        attributes[f"{kind}_{name}"] = list(each)
    if doubles:
        attributes["nodes_values_as_tensor"] = numpy_helper.from_array(np.array(attributes.pop("nodes_values")))
    return attributes


def regressor(graph, operand, trees, outputs=1, **attributes):
    return graph.TreeEnsembleRegressor(operand, n_targets=outputs, **listed(trees) | attributes)


def classifier(graph, operand, trees, classes=2, head="LOGISTIC", **attributes):
    """Gives the label and the scores."""
    labels = {"classlabels_int64s": list(range(classes)), "post_transform": head}
    return graph.TreeEnsembleClassifier(operand, results=2, **listed(trees, "class") | labels | attributes)


def ensemble(graph, operand, trees, outputs=1, **attributes):
    """TreeEnsemble, in which tree k feeds output k modulo `outputs`, and a chain of equalities is one set."""
    splits, leaves, members = [], [], []

    def add(node, output):
        if not isinstance(node, tuple):
            leaves.append((output, node[0]))
            return len(leaves) - 1, 1
        (feature, mode, at, nan, yes, no), own = node, len(splits)
        splits.append(None)
        if is_set := mode == "EQ" and (at in range(31) or at > 99):
            members.append(at)
            while isinstance(no, tuple) and no[4] is yes and no[2] in range(31):
                at, no = no[2], no[5]
                members.append(at)
            members.append(np.nan)
        splits[own] = feature, 6 if is_set else MODES.index(mode), at, nan, *add(yes, output), *add(no, output)
        return own, 0

    roots = [add(tree, number % outputs)[0] for number, tree in enumerate(trees)]
    names = "featureids modes splits missing_value_tracks_true truenodeids trueleafs falsenodeids falseleafs"
    given = {f"nodes_{name}": list(each) for name, each in zip(names.split(), zip(*splits, strict=True), strict=True)}
    given["leaf_targetids"], given["leaf_weights"] = map(list, zip(*leaves, strict=True))
    given |= {"membership_values": members} if members else {}
    for name in given.keys() & {"nodes_modes", "nodes_splits", "leaf_weights", "membership_values"}:
        given[name] = numpy_helper.from_array(np.array(given[name], np.uint8 if "modes" in name else graph.dtype))
    graph.ml = 5
    return graph.TreeEnsemble(operand, n_targets=outputs, **given | {"tree_roots": roots} | attributes)
