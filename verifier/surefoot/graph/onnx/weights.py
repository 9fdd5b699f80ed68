"""The weights of an ONNX file, and the same file with them changed.

Weights are the constants of a matrix product, a convolution, a linear model, a table or a PRelu, a constant added to a
product or to a sum that holds one, the scale and shift of a batch normalisation, and a tree's leaf values. A first
product that only feeds a tree ensemble is preprocessing. So is a plain list, such as quantiles, that is looked up
before other weights; and one that is looked up after them is calibration.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from surefoot.errors import InputError
from surefoot.graph.drift import UNBOUNDED, Spans, differences
from surefoot.graph.file import ModelFile
from surefoot.graph.layers import Floats, Network
from surefoot.graph.onnx.expansion import with_functions_expanded
from surefoot.graph.onnx.folded_tables import DRIFTED
from surefoot.graph.onnx.graph import names_read, needed_nodes
from surefoot.graph.onnx.node import describe
from surefoot.graph.onnx.operators.steps import LOOK_UPS
from surefoot.graph.onnx.operators.structure import MOVERS
from surefoot.graph.onnx.reader import read_onnx
from surefoot.graph.onnx.runtime import Runner, open_session, run_session
from surefoot.graph.onnx.source import defined, inside

Changes: TypeAlias = Mapping[str, str]
"""For each tensor of weights that changes, a sign for each entry w: + is w + E·|w|, − is w − E·|w|, and 0 is w."""

PROBE = 1 / 16
"""The least share by which weights are moved to see what they do. A smaller one would drown in their rounding."""

_PRODUCTS = ("Gemm", "MatMul", "Conv")
_OPERANDS = dict.fromkeys(_PRODUCTS, (0, 1, 2)) | {
    "BatchNormalization": (1, 2),
    "PRelu": (1,),
    **dict.fromkeys(LOOK_UPS, (0,)),
}
_LIST_LOOK_UPS = ("Gather", "ArrayFeatureExtractor")
_WEIGHTED = (*_PRODUCTS, "Linear", "TreeEnsemble")
_FITTING = (*MOVERS, "Identity", "Slice", "Cast", "CastLike")
_PASSING = (*_FITTING, "Concat", "Pad", "Dropout", "Neg", "If")
_SUMS, _FACTORS = ("Add", "Sub", "Sum", "Mean"), ("Mul", "Div")
_IN_BRANCHES = ("Identity", "Squeeze", "Unsqueeze", "Constant", "If")
_FOLD = "Export it with its constants folded, or leave drift out."
_LISTS = ("coefficients", "intercepts", "class_weights", "target_weights", "leaf_weights")
_OWNERS = {"class_weights": "class_ids", "target_weights": "target_ids", "leaf_weights": "leaf_targetids"}


@dataclass(frozen=True, eq=False)
class Weights:
    """A tensor; or the attribute at `place`, which is (node, attribute). Leaves have the output that each `owners`."""

    values: np.ndarray
    place: tuple[int, int] | None = None
    owners: np.ndarray | None = None

    def moved(self, signs: np.ndarray, drift: float) -> np.ndarray:
        """Rounded towards the file's own, so that none is off by more than the drift."""
        values = self.values.astype(np.float64)
        room = np.abs(values) * drift * (1 - 2.0**-30)
        moved = np.asarray(values + signs.reshape(values.shape) * room).astype(self.values.dtype)
        return np.where(np.abs(moved - values) <= room, moved, np.nextafter(moved, self.values))

    def patterns(self) -> Iterator[np.ndarray]:
        """The signs that are worth a run each, where a run needs a model of its own. Mirrored rows stay mirrored."""
        flat = self.values.ravel()
        if self.owners is not None:
            yield from (np.where(self.owners == owner, 1.0, -1.0) for owner in np.unique(self.owners))
        elif len(flat) % 2 == 0 and np.array_equal(flat[: len(flat) // 2], -flat[len(flat) // 2 :]):
            yield from (np.append(-row, row) for row in np.eye(len(flat) // 2))
        else:
            yield from (1.0 * (np.arange(len(flat)) == at) for at in range(len(flat)))


class Weighted:
    """A file, in whose `model` each tensor of `weights` is an input that still needs a value."""

    def __init__(self, file: ModelFile) -> None:
        assert isinstance(file.run, Runner)
        self.file, self.runner = file, file.run
        self.model = with_functions_expanded(onnx.ModelProto.FromString(file.run.model))
        self.model.ir_version = max(self.model.ir_version, 4)
        _drop_unused_nodes(self.model.graph)
        attributes = dict(_attributes(self.model.graph))
        self.weights = dict(_tensors(self.model)) | attributes
        if not self.weights:
            raise InputError(f"{file.name} has no weights or leaves that could drift. Leave drift out.", "drift")

    def spans(self, drift: float, network_of: Callable[[ModelFile], Network]) -> Spans:
        """How far each layer may move. The file is read again with all weights grown by a share s, at least the drift.

        A product of k weights then grows by (1 + s)^k − 1, which is convex in s. The surplus pays for their rounding.
        Weights that cancel within one entry of a layer would hide their drift, so a reading with mixed signs follows.
        """
        step, network = max(drift, PROBE), network_of(self.file)
        grown = self.read({name: np.sign(own.values) for name, own in self.weights.items()}, step)
        blur = 2 * grown.blur  # that of the file's own reading, and that of the other
        spans = differences(network, network_of(grown), (drift + blur) / (step - blur) * (1 + self._rounding))
        random = np.random.default_rng(0)
        tensors = {name: random.choice([-1, 1], own.values.size) for name, own in self.weights.items() if not own.place}
        mixed = (
            differences(network, network_of(self.read(tensors, step)), drift / step * 0.99 * (1 - 4 * blur / step))
            if tensors
            else {}
        )
        for value, (gaps, bias) in mixed.items():
            if value not in spans or any(
                (new - old).max() > 0
                for new, old in zip([*gaps, bias], [*spans[value][0], spans[value][1]], strict=True)
            ):
                raise InputError("drift cannot be bounded in this model, as some of its weights cancel.", "drift")
        return spans

    @cached_property
    def _rounding(self) -> float:
        return 4 * max(float(np.finfo(own.values.dtype).eps) for own in self.weights.values()) / PROBE + 2.0**-28

    def signs(self, changes: Changes) -> dict[str, np.ndarray]:
        for name, text in changes.items():
            if name not in self.weights or len(text) != self.weights[name].values.size or text.strip("+-0"):
                raise InputError(f"the model has no weights {name[:80]!r} with one of +, - or 0 for each entry")
        return {name: np.array(["-0+".index(sign) - 1 for sign in text]) for name, text in changes.items()}

    def run(self, signs: Mapping[str, np.ndarray], drift: float) -> Runner:
        """onnxruntime on the changed file."""
        return replace(self.runner, model=self._filled(signs, drift).SerializeToString())

    def read(self, signs: Mapping[str, np.ndarray], drift: float) -> ModelFile:
        """The changed file, read as any other."""
        model = self._filled(signs, drift)
        with TemporaryDirectory() as folder:
            (path := Path(folder, self.file.name)).write_bytes(model.SerializeToString())
            changed = read_onnx(path, again=True)
        if len({(one.head, one.gain, one.shift, one.columns, one.network.outputs) for one in (self.file, changed)}) > 1:
            raise InputError(UNBOUNDED, "drift")
        return replace(self.file, network=changed.network, run=changed.run, blur=changed.blur)

    def worst(
        self,
        row: Floats,
        margin: Callable[[Floats], float],
        signs: Mapping[str, np.ndarray],
        drift: float,
        hurry: Callable[[], bool],
    ) -> dict[str, np.ndarray]:
        """The signs that lower the margin of one input's scores, by a run for each entry, from where `signs` lead."""
        found = {name: np.array(signs.get(name, np.zeros(own.values.size))) for name, own in self.weights.items()}
        tensors = {name: own.moved(found[name], drift) for name, own in self.weights.items() if not own.place}
        if tensors:
            feeds = self.runner.layout.feeds(np.resize(row, (self.runner.fixed or 1, len(row))))
            feeds |= {_input(name): values for name, values in tensors.items()}
            layout: Any = SimpleNamespace(size=len(row), feeds=lambda _: feeds)
            run = replace(self.runner, model=self._filled(found, drift, fed=True).SerializeToString(), layout=layout)
            before = margin(run(row)[0])
            for name, flat in ((name, values.reshape(-1)) for name, values in tensors.items()):
                for at in (at for at in np.flatnonzero(flat) if not hurry()):
                    flat[at] = (kept := flat[at]) + abs(kept) * PROBE / 4
                    found[name][at], flat[at] = np.sign(before - margin(run(row)[0])) or found[name][at], kept
        for name, own in ((name, own) for name, own in self.weights.items() if own.place):
            start = margin(self.run({}, drift)(row)[0])
            tried = [
                (start - margin(self.run({name: way}, PROBE)(row)[0]), way) for way in own.patterns() if not hurry()
            ]
            if own.owners is not None:
                tried = sorted(tried, key=lambda pair: abs(pair[0]))[-1:]
            found[name] = sum((np.sign(gain) * way for gain, way in tried), np.zeros(own.values.size))
        return found

    def _filled(self, signs: Mapping[str, np.ndarray], drift: float, fed: bool = False) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for name, own in self.weights.items():
            values = own.moved(signs[name], drift) if name in signs else own.values
            if own.place is not None:
                attribute = model.graph.node[own.place[0]].attribute[own.place[1]]
                given = numpy_helper.from_array(values) if attribute.HasField("t") else values.tolist()
                attribute.CopyFrom(helper.make_attribute(attribute.name, given))
            elif fed:
                kind = helper.np_dtype_to_tensor_dtype(values.dtype)
                model.graph.input.append(helper.make_tensor_value_info(_input(name), kind, values.shape))
            else:
                model.graph.initializer.append(numpy_helper.from_array(values, _input(name)))
        return model


weighted = lru_cache(maxsize=16)(Weighted)


def spelled(signs: Mapping[str, np.ndarray]) -> dict[str, str]:
    return {name: "".join("-0+"[int(sign) + 1] for sign in own) for name, own in signs.items() if own.any()}


def _input(name: str) -> str:
    return name + DRIFTED


def _drop_unused_nodes(graph: onnx.GraphProto) -> None:
    needed = {name for node in needed_nodes(graph) for name in node.output if name}
    for at in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[at].output):
            del graph.node[at]


def _numbers_read(node: onnx.NodeProto) -> list[str]:
    """The names of which the node takes more than the shape or the type."""
    if node.op_type in ("Shape", "Size", "CastLike"):
        return list(node.input[: node.op_type == "CastLike"])
    own = set().union(*map(defined, inside(node, onnx.GraphProto)))
    return [name for name in names_read(node) if name not in own]


def _tensors(model: onnx.ModelProto) -> Iterator[tuple[str, Weights]]:
    """The weights that are operands. Their nodes are made to read `_input` in their place."""
    graph = model.graph
    folded, uses = _weights_in_use(graph)
    if not (names := list(dict.fromkeys(node.input[at] for node, at in uses))):
        return
    outputs = list(map(helper.make_empty_tensor_value_info, names))
    alone = helper.make_graph(folded, "weights", [], outputs, graph.initializer)
    session = open_session(
        helper.make_model(alone, opset_imports=model.opset_import, ir_version=model.ir_version).SerializeToString(),
        optimise=False,
    )
    arrays = dict(zip(names, run_session(session, names, {}), strict=True))
    found = {name: own for name, own in arrays.items() if own.dtype.kind == "f"}
    chained = _chained_to_weights(graph)
    _refuse_whole_weights(graph, [node for node, at in uses if arrays[node.input[at]].dtype.kind in "iu"], chained)
    tables = {
        node.input[at]
        for node, at in uses
        if node.op_type not in _LIST_LOOK_UPS
        or node.output[0] not in chained
        or (node.op_type == "Gather" and node.input[at] in found and found[node.input[at]].ndim > 1)
    }
    found = {name: own for name, own in found.items() if name in tables}
    for node, at in uses:
        node.input[at] = _input(node.input[at]) if node.input[at] in found else node.input[at]
    yield from ((name, Weights(values)) for name, values in found.items())


def _weights_in_use(graph: onnx.GraphProto) -> tuple[list[onnx.NodeProto], list[tuple[onnx.NodeProto, int]]]:
    """The nodes that compute constants; and each node and place at which a constant enters as a weight.

    A constant may first be `fitted` to the shape or the type of a tensor, and then drifts where it enters that node.
    """
    constant, fitted = {"", *(tensor.name for tensor in graph.initializer)}, dict[str, onnx.NodeProto]()
    products, unbiased, drifting = set[str](), set[str](), set[str]()
    only_trees, folded, uses = _only_for_trees(graph), [], list[tuple[onnx.NodeProto, int]]()
    readers = Counter(name for node in graph.node for name in _numbers_read(node))
    later = {name for node in graph.node for name in node.output if name}
    for node in graph.node:
        if later.intersection(names_read(node)):
            raise InputError("drift needs each node listed after those that it reads. Export it again.", "drift")
        later.difference_update(node.output)
        operator, given = node.op_type, constant | fitted.keys()
        read = set(_numbers_read(node))
        if any(inner.op_type not in _IN_BRANCHES for inner in inside(node, onnx.NodeProto)):
            raise InputError(f"drift cannot reach into {describe(node)}. {_FOLD}", "drift")
        if constant.issuperset(node.input) and constant >= read:
            constant.update(node.output)
            folded.append(node)
        elif given >= read:
            fitted |= dict.fromkeys(node.output, node)
        elif drifting & read or not only_trees.issuperset(node.output):
            if operator in _PRODUCTS and not given.intersection(node.input[:2]):
                raise InputError(f"drift needs weights that are plain constants. {_FOLD}", "drift")
            after_product = bool(products & read) and operator in _PASSING + _SUMS
            awaits_bias = bool(unbiased & read) and operator in _PASSING + _FACTORS
            if operator in (*_PRODUCTS, "LinearRegressor", "LinearClassifier") or after_product or awaits_bias:
                products.update(node.output)
            if (operator in _PRODUCTS and not any(node.input[2:])) or awaits_bias:
                unbiased.update(node.output)
            if operator.startswith(_WEIGHTED) or drifting & read:
                drifting.update(node.output)
            chosen = range(len(node.input)) if after_product and operator in _SUMS else _OPERANDS.get(operator, ())
            places = (at for at, name in enumerate(node.input) if at in chosen and name and name in given)
            uses += filter(None, (_entering(node, at, fitted, readers) for at in places))
    return folded, uses


def _only_for_trees(graph: onnx.GraphProto) -> set[str]:
    """The names that lead nowhere but into ensembles, and by affine steps alone."""
    elsewhere = {output.name for output in graph.output}
    for node in reversed(graph.node):
        affine = node.op_type in (*_PRODUCTS, *_PASSING, *_SUMS, *_FACTORS, "Scaler", "Imputer", "FeatureVectorizer")
        if not node.op_type.startswith("TreeEnsemble") and (not affine or elsewhere.intersection(node.output)):
            elsewhere.update(_numbers_read(node))
    return {name for node in graph.node for name in node.output} - elsewhere


def _refuse_whole_weights(graph: onnx.GraphProto, users: list[onnx.NodeProto], chained: set[str]) -> None:
    """Whole numbers that become floats, as the points of a scorecard do, cannot be moved by a share of their size."""
    whole = {node.output[0] for node in users if node.op_type in LOOK_UPS and node.output[0] not in chained}
    for node in graph.node:
        data = node.input if node.op_type in ("Concat", "ReduceSum", *_SUMS, *_FACTORS) else node.input[:1]
        to_floats = node.op_type == "CastLike" or any(
            each.name == "to" and each.i in (1, 11) for each in node.attribute
        )
        if to_floats and (whole.intersection(data) or any(node is each for each in users)):
            raise InputError(
                f"drift cannot move the whole numbers of {describe(node)}. Export them as floats.", "drift"
            )
        if whole.intersection(data) and node.op_type in ("ReduceSum", *_PASSING, *_SUMS, *_FACTORS):
            whole.update(node.output)


def _chained_to_weights(graph: onnx.GraphProto) -> set[str]:
    """The names that lead to a product, a linear model or an ensemble, or come from one."""
    before, after = set[str](), set[str]()
    for node in graph.node:
        if node.op_type.startswith(_WEIGHTED) or after.intersection(_numbers_read(node)):
            after.update(node.output)
    for node in reversed(graph.node):
        if node.op_type.startswith(_WEIGHTED) or before.intersection(node.output):
            before.update(_numbers_read(node))
    return before | after


def _entering(
    node: onnx.NodeProto, at: int, fitted: Mapping[str, onnx.NodeProto], readers: Counter[str]
) -> tuple[onnx.NodeProto, int] | None:
    """Where the plain constant behind this operand enters; None if it is a shape. From there it has no other use."""
    user, shared = node, False
    while node.input[at] in fitted:
        shared |= readers[node.input[at]] > 1
        node, at = fitted[node.input[at]], 0
        if node.op_type in ("Shape", "Size"):
            return None
        if node.op_type not in _FITTING or (shared and node.input[at] not in fitted):
            raise InputError(f"drift needs plain constants as the weights of {describe(user)}. {_FOLD}", "drift")
    return node, at


def _attributes(graph: onnx.GraphProto) -> Iterator[tuple[str, Weights]]:
    for number, node in enumerate(graph.node):
        given = {attribute.name: attribute for attribute in node.attribute}
        for at, attribute in enumerate(node.attribute):
            if (key := attribute.name.removesuffix("_as_tensor")) in _LISTS:
                listed = np.array(attribute.floats, dtype=np.float32)
                values = numpy_helper.to_array(attribute.t) if attribute.HasField("t") else listed
                owners = np.array(given[_OWNERS[key]].ints) if key in _OWNERS else None
                if values.size:
                    yield f"{node.output[0]}.{key}", Weights(values, (number, at), owners)
