"""Tree ensembles, as onnxruntime runs them."""

from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from surefoot.errors import InputError
from surefoot.graph.forest import Forest, Ints, places_of
from surefoot.graph.layers import Floats
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.cuts import forest_tensor
from surefoot.graph.onnx.node import Node, Reader, describe
from surefoot.graph.onnx.operators.heads import POST_TRANSFORMS
from surefoot.graph.onnx.tensor import Tensor, added, constant, joined, negated
from surefoot.graph.onnx.values import Label, Scores, Value, as_scores

LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF = range(8)
MODES = {f"BRANCH_{name}".encode(): mode for mode, name in enumerate(("LEQ", "LT", "GTE", "GT", "EQ", "NEQ"))}
MODES[b"LEAF"] = LEAF

LARGEST_MEMBER = 30

AGAIN = "Export the model again."


@dataclass(frozen=True, eq=False)
class _Branches:
    """The file's trees: `forest` with its own thresholds, and the child for a true comparison first.

    `first_weights` has the weight that the file lists first for each leaf, or NaN.
    """

    forest: Forest
    modes: Ints
    nan_is_true: NDArray[np.bool_]
    first_weights: Floats


def read_classifier(node: Node) -> list[Value]:
    texts = node.attribute("classlabels_strings")
    classes = np.array(texts, dtype=object) if texts else np.array(node.attribute("classlabels_int64s", []))
    if len(classes) < 2:
        raise InputError(f"it needs two classes or more. {AGAIN}")
    head = POST_TRANSFORMS[node.choice("post_transform", *POST_TRANSFORMS)]
    (branches, weighed), base = _listed_by_id(node, "class", len(classes)), _floats(node, "base_values")
    leaves, layout = branches.forest.leaves, np.arange(len(classes))[None]
    single = len(classes) == 2 and not weighed[:, 1].any() and len(base) < 2
    mirrored = len(classes) == 2 and weighed.all() and not len(base) and np.all(leaves[:, 0] == -leaves[:, 1])
    if (single and len(base)) or (len(classes) > 2 and not len(base)):
        _check_weighed(branches, weighed)
    if mirrored and not texts and classes.tolist() != [0, 1]:
        raise InputError("onnxruntime calls its classes 0 and 1, whatever their labels. Train it with those, or texts.")
    if single and head == "none" and np.all(leaves >= 0):
        chance = _sum(node, branches, leaves[:, :1], base)
        logits = joined([added(constant(np.ones(1, np.float32)), negated(chance)), chance], layout)
    elif head == "sigmoid" and (mirrored or (single and np.any(leaves < 0))):
        logits, layout = _sum(node, branches, leaves[:, [int(mirrored)]], base), np.array([[~0, 0]])
    elif mirrored or (len(classes) > 2 and (len(base) or np.all(leaves >= 0) or _always_weighed(branches, weighed))):
        logits = _sum(node, branches, leaves, base)
    else:
        raise InputError(
            "with these leaves, base values and post_transform, its label, its scores and the ONNX specification "
            "disagree on the class. Export it with probabilities, and not with raw scores."
        )
    scores = Scores(logits, head, layout, describe(node.proto), merged=bool(mirrored) and head == "sigmoid")
    return [Label(scores, node.proto.output[1], classes), logits if head == "none" else scores]


def read_regressor(node: Node) -> Value:
    branches, weighed = _listed_by_id(node, "target", node.attribute("n_targets", 0))
    based = _floats(node, "base_values") != 0
    if 1 < len(based) == weighed.shape[1] and not _always_weighed(branches, weighed[:, based]):
        raise InputError(f"onnxruntime drops the base value of a target on inputs that meet no weight for it. {AGAIN}")
    average = node.choice("aggregate_function", "SUM", "AVERAGE") == "AVERAGE"
    total = _sum(node, branches, branches.forest.leaves, _floats(node, "base_values"), average)
    return _transformed(node, total, node.choice("post_transform", *POST_TRANSFORMS))


def read_ensemble(node: Node) -> Value:
    """The operator of ai.onnx.ml 5, which lists splits and leaves apart."""
    node.ignore("nodes_hitrates")
    modes, thresholds = _floats(node, "nodes_modes").astype(np.int64), _floats(node, "nodes_splits")
    names = "featureids", "truenodeids", "falsenodeids", "trueleafs", "falseleafs"
    unit, *links = _same_length(modes, thresholds, *(_ints(node, f"nodes_{name}") for name in names))[2:]
    weights, targets = _same_length(_floats(node, "leaf_weights"), _ints(node, "leaf_targetids"))
    children, ends, roots = np.transpose(links[:2]), np.transpose(links[2:]) != 0, _ints(node, "tree_roots")
    _check_range(modes, LEAF, "a branch mode")
    _check_range(children, np.where(ends, len(weights), len(unit)), "a child")
    _check_range(roots, len(unit), "a root")
    leaves, _ = _leaves(len(weights), node.attribute("n_targets", 0), np.arange(len(weights)), targets, weights)
    forest = Forest(0, unit, thresholds, children + len(unit) * ends, roots, leaves, np.zeros(0))
    branches = _Branches(forest, modes, _nan_flags(node, len(unit)), weights)
    branches = _without_sets(branches, _floats(node, "membership_values"))
    level, _ = _places(branches.forest)
    size = np.ones(len(level) + len(weights))
    for at in np.split(order := np.argsort(-level), np.flatnonzero(np.diff(level[order])) + 1):
        size[at] = np.minimum(1 + size[branches.forest.children[at]].sum(axis=1), 2.0**40)
    limits.TREE_NODES.check(int(size[roots].sum()))  # onnxruntime copies a node for each way to it
    total = _sum(
        node, branches, leaves, np.zeros(0), node.choice("aggregate_function", 1, 0) == 0, node.numbers(0).dtype
    )
    return _transformed(node, total, ("NONE", "SOFTMAX", "LOGISTIC")[node.choice("post_transform", 0, 1, 2)])


def _transformed(node: Node, total: Tensor, name: str) -> Value:
    if name != "NONE" and total.size == 1:
        raise InputError("onnxruntime skips the post_transform of a single target. Export that as a node of its own.")
    return (
        total if name == "NONE" else replace(as_scores(total), head=POST_TRANSFORMS[name], origin=describe(node.proto))
    )


def _listed_by_id(node: Node, kind: str, outputs: int) -> tuple[_Branches, NDArray[np.bool_]]:
    """The older operators list all nodes together, by tree and id. Also gives which weights each leaf states."""
    node.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
    named = _field(node, "nodes_modes").strings
    limits.TREE_NODES.check(len(named))
    modes = np.fromiter(map(MODES.get, named, repeat(-1)), np.int64)
    _check_range(modes, LEAF + 1, "a branch mode")
    lists = (_ints(node, f"nodes_{name}ids") for name in ("tree", "node", "feature", "truenode", "falsenode"))
    _, thresholds, trees, ids, unit, *children = _same_length(modes, _floats(node, "nodes_values"), *lists)
    firsts = np.flatnonzero(np.diff(trees, prepend=-1))
    _check_range(np.append(trees, ids), 2**31, "an id")
    keys = (trees << 31) + ids
    order = np.argsort(keys, kind="stable")
    if not len(ids) or not np.diff(keys := keys[order]).all() or len(np.unique(trees[firsts])) < len(firsts):
        raise InputError(f"it must list the nodes of each tree together, and each once. {AGAIN}")
    split = modes != LEAF
    number = np.where(split, split.cumsum(), split.sum() + (~split).cumsum()) - 1

    def found(trees: Ints, ids: Ints, what: str) -> Ints:
        _check_range(np.append(trees, ids), 2**31, what)
        places = np.searchsorted(keys, wanted := (trees << 31) + ids).clip(max=len(keys) - 1)
        if len(lost := np.flatnonzero(keys[places] != wanted)):
            raise InputError(f"{what} is missing: tree {trees[lost[0]]} has no node {ids[lost[0]]}. {AGAIN}")
        return number[order[places]]

    lists = (_ints(node, f"{kind}_{name}ids") for name in ("tree", "node", ""))
    weights, owners, holders, targets = _same_length(_floats(node, f"{kind}_weights"), *lists)
    rows = found(owners, holders, "a leaf") - split.sum()
    if np.any(rows < 0):
        raise InputError(f"it gives a weight to a node that is no leaf. {AGAIN}")
    leaves, weighed = _leaves(int((~split).sum()), outputs, rows, targets, weights)
    if outputs == 1 and thresholds[~split][~weighed[:, 0]].any():
        raise InputError(f"a leaf has no weight, so onnxruntime takes its entry in nodes_values for one. {AGAIN}")
    links = np.stack([found(trees[split], each[split], "a child") for each in children], axis=1)
    forest = Forest(0, unit[split], thresholds[split], links, number[firsts], leaves, np.zeros(0))
    if np.isin(forest.roots, links, kind="table").any():
        _places(forest)
        raise InputError(f"it must list the root of each tree first. {AGAIN}")
    first_weights = np.full(len(leaves), np.nan)
    first_weights[rows[::-1]] = weights[::-1]
    return _Branches(forest, modes[split], _nan_flags(node, len(ids))[split], first_weights), weighed


def _leaves(count: int, outputs: int, rows: Ints, targets: Ints, weights: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    limits.LEAF_VALUES.check(count * outputs)
    _check_range(targets, outputs, "a class or a target")
    leaves, weighed = np.zeros((count, outputs)), np.zeros((count, outputs), dtype=bool)
    leaves[rows, targets], weighed[rows, targets] = weights, True
    if not len(weights) or weighed.sum() < len(weights):
        raise InputError(f"it needs weights, and at most one for each leaf and class. {AGAIN}")
    return leaves, weighed


def _always_weighed(branches: _Branches, weighed: NDArray[np.bool_]) -> bool:
    """Whether each class has a tree that always gives it a weight. The label passes over a class that got none."""
    forest = branches.forest
    owners = np.append(_places(forest)[1].repeat(2), np.arange(len(forest.roots)))
    nodes = np.append(forest.children, forest.roots) - forest.splits
    always = np.ones((len(forest.roots), weighed.shape[1]), dtype=bool)
    np.logical_and.at(always, owners[nodes >= 0], weighed[nodes[nodes >= 0]])
    return bool(always.any(axis=0).all())


def _check_weighed(branches: _Branches, weighed: NDArray[np.bool_]) -> None:
    """On an input that meets no weight at all, onnxruntime drops a single base value, or finds no label."""
    if not weighed.any(axis=1).all() and not _always_weighed(branches, weighed.sum(axis=1)[:, None] > 0):
        raise InputError(f"each of its trees has a leaf without a weight. {AGAIN}")


def _without_sets(branches: _Branches, members: Floats) -> _Branches:
    """Each test of a set as a chain of tests for equality. A NaN ends each set of `members`."""
    at, ends = np.flatnonzero(branches.modes == MEMBER), np.isnan(members)
    owner = (ends.cumsum() - ends)[~ends]
    if not np.array_equal(np.unique(owner), np.arange(len(at))):
        raise InputError(f"it needs one set of membership_values for each BRANCH_MEMBER. {AGAIN}")
    later, members = np.diff(owner, prepend=-1) == 0, members[~ends]
    if not np.isin(members, np.arange(LARGEST_MEMBER + 1)).all() or np.any(np.bincount(owner) > LARGEST_MEMBER):
        raise InputError(
            f"a set has a member beyond 0 to {LARGEST_MEMBER}, or as many as those, so onnxruntime takes 2.5 for 2 and "
            "the ONNX specification does not. Export it at ai.onnx.ml opset 3."
        )
    forest = branches.forest.extended(branches.forest.unit[at[owner[later]]], members[later])
    chain = np.where(later, branches.forest.splits + later.cumsum() - 1, at[owner])
    forest.children[chain], forest.threshold[chain] = forest.children[at[owner]], members
    forest.children[chain[:-1][later[1:]], 1] = chain[later]
    modes = np.append(np.where(branches.modes == MEMBER, EQ, branches.modes), np.full(later.sum(), EQ))
    nan_is_true = np.append(branches.nan_is_true, branches.nan_is_true[at[owner[later]]])
    return _Branches(forest, modes, nan_is_true, branches.first_weights)


def _sum(
    node: Node, branches: _Branches, leaves: Floats, base: Floats, average: bool = False, dtype: Any = np.float32
) -> Tensor:
    """The layer. x ≤ t is x < t⁺, for the next float t⁺; and x = t is x < t⁺, once x < t has failed.

    A number may overflow to ∞ on its way here. That has no next float, and NaN stands for one.
    """
    read, forest, modes = node.numbers(0), branches.forest, branches.modes
    if read.shape != (1, read.size):
        raise InputError("its input must be a matrix, with a row for each sample.")
    if read.dtype.kind != "f" and np.any(np.abs(forest.threshold) >= 2**24):
        raise InputError("onnxruntime rounds whole numbers as large as its thresholds. Export it for float inputs.")
    if np.isnan(forest.threshold).any() or not (np.isfinite(leaves).all() and np.isfinite(base).all()):
        raise InputError("it holds a threshold that is NaN, or a weight that is not finite. Train or export it again.")
    if len(base) not in (0, leaves.shape[1]):
        raise InputError(f"it has {len(base)} base values for {leaves.shape[1]} scores. {AGAIN}")
    _check_range(forest.unit, read.size, "a feature")
    _places(forest)
    _check_chains(branches, node.context.drifts)
    if np.any((modes == NEQ) & ~branches.nan_is_true):
        node.context.unsure_of_nan.add(node)
    swapped, equal = np.isin(modes, (GTE, GT, NEQ)), np.flatnonzero(modes >= EQ)
    nan_above = (branches.nan_is_true | (modes == NEQ)) == swapped
    children = np.where(swapped[:, None], forest.children[:, ::-1], forest.children)
    following = np.where(forest.threshold < np.inf, np.nextafter(forest.threshold, np.inf), np.nan)
    thresholds = np.where(np.isin(modes, (LEQ, GT)), following, forest.threshold)
    trees = replace(forest, threshold=thresholds, children=children).extended(forest.unit[equal], following[equal])
    second = forest.splits + np.arange(len(equal))
    trees.children[second] = trees.children[equal]
    trees.children[equal] = np.c_[trees.children[equal, 1], second]
    nan_above = np.append(nan_above != (modes >= EQ), np.zeros(len(equal), dtype=bool))
    count, bias = len(forest.roots), base if len(base) else np.zeros(leaves.shape[1])
    trees = replace(trees, leaves=leaves / count if average else leaves, bias=bias, roundings=count + 2 + 4 * average)
    return forest_tensor(node, trees, nan_above, np.dtype(dtype))


def _check_chains(branches: _Branches, drifts: bool) -> None:
    """onnxruntime joins two BRANCH_EQ in a row whose true sides look alike, by each leaf's first weight in float32.

    If the first tree is one leaf, that gets the weights of the leaves which are dropped, or which no way leads to.
    Weights of one sign may become equal if it `drifts`, which does no harm where they are all that two leaves have.
    """
    forest, splits = branches.forest, branches.forest.splits
    first = np.flatnonzero((branches.modes == EQ) & (forest.children[:, 1] < splits))
    second = forest.children[first, 1]
    linked = (branches.modes[second] == EQ) & (forest.unit[first] == forest.unit[second])
    pairs = np.c_[first, second][linked]
    if len(pairs) and np.isnan(branches.first_weights).any():
        raise InputError(f"onnxruntime may crash on two BRANCH_EQ in a row, as a leaf has no weight. {AGAIN}")
    sides, doubt = forest.children[pairs, 0], np.diff(branches.nan_is_true[pairs].astype(int))[:, 0] > 0
    owner, alike = np.arange(len(pairs)), np.ones(len(pairs), dtype=bool)
    while len(owner):
        owner, *columns = np.unique(np.c_[owner, sides][sides[:, 0] != sides[:, 1]], axis=0).T
        sides = np.transpose(columns)
        inner, ends = (sides < splits).all(axis=1), (sides >= splits).all(axis=1)
        one, other = forest.leaves[sides[ends].T - splits]
        alike[owner[~inner & ~ends]] = False
        marks = branches.first_weights[sides[ends] - splits].astype(np.float32)
        alike[owner[ends][np.ptp(np.sign(marks) if drifts else marks, axis=1) > 0]] = False
        only = (((one != 0) | (other != 0)).sum(axis=1) == 1) & marks.all(axis=1) & drifts
        doubt[owner[ends][(one != other).any(axis=1) & ~only]] = True
        owner, (one, other) = owner[inner], sides[inner].T
        doubt[owner[forest.threshold[one] != forest.threshold[other]]] = True
        for each in (branches.modes, forest.unit, forest.threshold.astype(np.float32)):
            alike[owner[each[one] != each[other]]] = False
        doubt[owner[branches.nan_is_true[one] != branches.nan_is_true[other]]] = True
        going = alike[owner]
        owner, sides = (
            owner[going].repeat(2),
            np.c_[forest.children[one[going]].ravel(), forest.children[other[going]].ravel()],
        )
    if np.any(alike & doubt):
        raise InputError(f"onnxruntime may join two of its BRANCH_EQ that differ in a leaf or for NaN. {AGAIN}")
    root = forest.roots[0]  # TreeEnsemble spells a tree of one leaf as a split that leads there both ways
    if root >= splits or forest.children[root, 0] == forest.children[root, 1]:
        dropped = alike & np.not_equal(*forest.children[pairs, 0].T)
        if dropped.any() or len(np.union1d(forest.children, forest.roots)) < splits + len(forest.leaves):
            raise InputError(f"onnxruntime may add the weights of unused leaves to its first tree. {AGAIN}")


def _places(forest: Forest) -> tuple[Ints, Ints]:
    limits.TREES.check(len(forest.roots))
    try:
        return places_of(forest.children, forest.roots, limits.TREE_DEPTH)
    except ValueError as error:
        raise InputError(f"{error}. {AGAIN}") from None


def _nan_flags(node: Node, count: int) -> NDArray[np.bool_]:
    flags = _ints(node, "nodes_missing_value_tracks_true")
    _check_range(flags, 2, "a flag for missing values")
    return _same_length(flags, np.empty(count))[0] == 1 if len(flags) else np.zeros(count, dtype=bool)


def _field(node: Node, name: str) -> onnx.AttributeProto:
    """An attribute as it is stored: these are too long to be made into lists."""
    node.ignore(name)
    return next((each for each in node.proto.attribute if each.name == name), onnx.AttributeProto())


def _ints(node: Node, name: str) -> Ints:
    return np.array(_field(node, name).ints, dtype=np.int64)


def _floats(node: Node, name: str) -> Floats:
    fields = _field(node, name), _field(node, f"{name}_as_tensor")
    given = [onnx.numpy_helper.to_array(each.t) if each.HasField("t") else np.array(each.floats) for each in fields]
    if given[0].size and given[1].size:
        raise InputError(f"it gives {name} twice. {AGAIN}")
    return np.concatenate(given, axis=None, dtype=np.float64)


def _same_length(*lists: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    if len(set(map(len, lists))) > 1:
        raise InputError(f"its lists of nodes or of weights differ in length. {AGAIN}")
    return lists


def _check_range(numbers: Ints, count: int | Ints, what: str) -> None:
    if len(wrong := numbers[(numbers < 0) | (numbers >= count)]):
        raise InputError(f"{what} is out of range ({wrong[0]}). {AGAIN}")


READERS: dict[str, Reader] = {
    "TreeEnsembleClassifier": read_classifier,
    "TreeEnsembleRegressor": read_regressor,
    "TreeEnsemble": read_ensemble,
}
