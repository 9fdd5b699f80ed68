"""The weights of an ONNX file, and the same file with them changed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from surefoot.errors import InputError
from surefoot.graph.drift import UNBOUNDED, Spans, differences, widest
from surefoot.graph.file import ModelFile
from surefoot.graph.layers import Floats, Network
from surefoot.graph.onnx.expansion import with_functions_expanded
from surefoot.graph.onnx.folded_tables import DRIFTED
from surefoot.graph.onnx.operators.steps import LOOK_UPS
from surefoot.graph.onnx.reader import read_onnx
from surefoot.graph.onnx.runtime import Runner, open_session, run_session
from surefoot.graph.onnx.weight_uses import drifting_tensors, drop_unused_nodes, weights_in_use

Changes: TypeAlias = Mapping[str, str]
"""For each tensor of weights that changes, a sign for each entry w: + is w + E·|w|, − is w − E·|w|, and 0 is w."""

PROBE = 1 / 16
"""The least share by which weights are moved to see what they do. A smaller one would drown in their rounding."""

_SHIFTED, _SCALED = ("table", "PRelu"), "BatchNormalization"
"""Weights that a layer may hold plus a constant, as in 1 − slope; and those that may then multiply them."""

_LISTS = ("coefficients", "intercepts", "class_weights", "target_weights", "leaf_weights")
_OWNERS = {"class_weights": "class_ids", "target_weights": "target_ids", "leaf_weights": "leaf_targetids"}


@dataclass(frozen=True, eq=False)
class Weights:
    """A tensor; or the attribute at `place`, which is (node, attribute). Leaves have the output that each `owners`.

    A tensor is a weight of these `operators`, among which "table" stands for every look-up. If it is `fitted`
    to them, they may get it in another type.
    """

    values: np.ndarray
    place: tuple[int, int] | None = None
    owners: np.ndarray | None = None
    operators: frozenset[str] = frozenset()
    fitted: bool = False

    @property
    def is_measurable(self) -> bool:
        """Whether growing it shows its drift. A subnormal weight of a product or a sum is within the float cover."""
        sizes, kind = np.abs(self.values[self.values != 0]), np.finfo(self.values.dtype)
        folded = self.operators & {*_SHIFTED, _SCALED}
        least = 2 * np.finfo(np.float32).tiny if self.fitted else 2 * kind.tiny * bool(folded)
        return len(folded) < 2 and bool(np.all((sizes < kind.max / 2) & (sizes >= least)))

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
        drop_unused_nodes(self.model.graph)
        attributes = dict(_attributes(self.model.graph))
        tensors = dict(_tensors(self.model))
        if both := tensors.keys() & attributes.keys():
            raise InputError(f"drift takes {min(both)!r} for an attribute. Rename that tensor.", "drift")
        self.weights = tensors | attributes
        if extreme := [name for name, own in self.weights.items() if not own.is_measurable]:
            raise InputError(f"drift cannot be bounded, as {extreme[0]!r} is too large, small or widely used.", "drift")
        if not self.weights:
            raise InputError(f"{file.name} has no weights or leaves that could drift. Leave drift out.", "drift")

    def spans(self, drift: float, network_of: Callable[[ModelFile], Network]) -> Spans:
        """How far each layer may move. The file is read again with all weights grown by a share s, at least the drift.

        A product of k weights then grows by (1 + s)^k − 1, which is convex in s. The surplus pays for their rounding.
        Where a factor is a weight plus a constant, shrinking that may move the product further, so that is read too.
        A reading with mixed signs follows, as a last test that no weights cancel.
        """
        step, network = max(drift, PROBE), network_of(self.file)
        readings = [self.read(signs, step) for signs in self._corners()]
        blur = 2 * max(each.blur for each in readings)  # that of the file's own reading, and that of the other
        share = (drift + blur) / (step - blur) * (1 + self._rounding)
        spans = reduce(widest, (differences(network, network_of(each), share) for each in readings))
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

    def _corners(self) -> Iterator[dict[str, np.ndarray]]:
        """All weights grown; then with tables, slopes or both shrunk, if a layer may multiply them by another."""
        operators = set().union(*(own.operators for own in self.weights.values()))
        shifted = [each for each in _SHIFTED if each in operators and len(operators & {*_SHIFTED, _SCALED}) > 1]
        for shrunk in (each for count in range(len(shifted) + 1) for each in combinations(shifted, count)):
            ways = {name: 1 if own.operators.isdisjoint(shrunk) else -1 for name, own in self.weights.items()}
            yield {name: ways[name] * np.sign(own.values) for name, own in self.weights.items()}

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


def _tensors(model: onnx.ModelProto) -> Iterator[tuple[str, Weights]]:
    """The weights that are operands. Their nodes are made to read `_input` in their place."""
    graph = model.graph
    folded, uses = weights_in_use(graph)
    if not (names := list(dict.fromkeys(use.name for use in uses))):
        return
    outputs = list(map(helper.make_empty_tensor_value_info, names))
    alone = helper.make_graph(folded, "weights", [], outputs, graph.initializer)
    session = open_session(
        helper.make_model(alone, opset_imports=model.opset_import, ir_version=model.ir_version).SerializeToString(),
        optimise=False,
    )
    arrays = dict(zip(names, run_session(session, names, {}), strict=True))
    found = drifting_tensors(graph, uses, arrays)
    operators, fitted = defaultdict[str, set[str]](set), {use.name for use in uses if use.fitted}
    for use in (use for use in uses if use.name in found):
        operators[use.name].add("table" if use.operator in LOOK_UPS else use.operator)
        use.node.input[use.at] = _input(use.name)
    for name, values in found.items():
        yield name, Weights(values, operators=frozenset(operators[name]), fitted=name in fitted)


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
