"""The check on loading, piece by piece: each operator alone, and each stretch of them that onnxruntime may fuse.

At the file's outputs, a saturated head or a ReLU that is off hides whatever went wrong before it. So a piece is cut
out as a model of its own, with fresh inputs in place of the tensors that it reads. It is read again, and compared with
onnxruntime, optimised and not. Nothing here knows one operator from another.
"""

import gc
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
import onnx
from onnx import helper

from surefoot.errors import InputError
from surefoot.graph.layers import Floats, Network
from surefoot.graph.onnx.agreement import Disagreement, check_labels, check_scores
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.graph import read_graph
from surefoot.graph.onnx.inputs import Input, Layout, input_values
from surefoot.graph.onnx.node import STANDARD_DOMAINS, Context, Wire, describe
from surefoot.graph.onnx.outputs import Output, read_outputs
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.probes import in_every_cell, of_many_sizes
from surefoot.graph.onnx.runtime import add_constant, open_session, run_session
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Codes, Constant, Label, Scores, Value

LARGE_PIECE = 2**23
"""Bytes. A piece that has been read takes ten times its size, and is held by its wires' cycles until collected."""

NEGATED = "negated"


@dataclass(frozen=True, eq=False)
class Piece:
    """The nodes that make the `wires`, in the order of reading, as a `model` whose `inputs` stand for the `sources`."""

    wires: Sequence[Wire]
    model: onnx.ModelProto
    inputs: Sequence[Input]
    sources: Sequence[Wire]

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            nodes = dict.fromkeys(describe(wire.node.proto) for wire in self.wires if wire.node)
            raise InputError(f"{', then '.join(list(nodes)[-6:])}: {error}") from None


def check_pieces(context: Context, outputs: Sequence[str], comparisons: "Comparisons") -> None:
    """Raise InputError, naming the nodes, if onnxruntime computes anything else than what `context` has read."""
    tables = {wire for wire in context.made if isinstance(wire.value, Piecewise) and wire.value in context.layered}
    tensors = [wire for wire in context.made if isinstance(wire.value, Tensor) or wire in tables]
    ends = [context.wires[name] for name in outputs if name in context.wires]
    uses = Counter(source for wire in context.made for source in wire.sources.values())
    before_bends = {each for wire in context.made if wire.bends for each in wire.sources.values() if not each.bends}
    joints = [wire for wire in tensors if uses[wire] > 1 or wire in before_bends or wire in tables]
    for cuts in (set(tensors), set(joints)):
        for end in (wire for wire in context.made if wire in cuts or wire in ends):
            piece = cut_out(context, end, cuts)
            floats = isinstance(end.value, Tensor | Piecewise) and end.value.dtype.kind == "f"
            data = _negated(piece.model) if floats else piece.model.SerializeToString()
            comparisons.compare(
                piece, data, (False, True) if len(piece.wires) + floats <= 2 else (True,), negated=floats
            )


def cut_out(context: Context, end: Wire, cuts: Collection[Wire]) -> Piece:
    """What leads to `end` from the nearest cuts. A piecewise function is not cut."""

    def viewed(wire: Wire) -> bool:
        return bool(isinstance(wire.value, Piecewise) or (wire.node and context.views.get(wire)))

    wires, waiting = {end}, [end]
    while waiting:
        wire = waiting.pop()
        inner = (each for each in wire.sources.values() if each not in cuts or (viewed(wire) and viewed(each)))
        fresh = {each for each in inner if each.node} - wires
        wires |= fresh
        waiting += fresh
    return _as_piece(sorted(wires, key=lambda wire: wire.number), context.model)


def _as_piece(wires: Sequence[Wire], whole: onnx.ModelProto) -> Piece:
    """Names are given afresh, so that equal pieces have equal bytes."""
    model = onnx.ModelProto(ir_version=max(whole.ir_version, 4), opset_import=whole.opset_import)
    graph, inputs, names = model.graph, dict[Wire, Input](), dict[Wire, str]()
    for wire in wires:
        assert wire.node
        node = graph.node.add(op_type=wire.node.proto.op_type, domain=wire.node.proto.domain)
        for attribute in wire.node.proto.attribute:
            node.attribute.add().CopyFrom(attribute)  # `extend` takes twice as long over a large ensemble.
        node.output.extend(name and f"out{len(names)}_{at}" for at, name in enumerate(wire.node.proto.output))
        names[wire] = node.output[wire.place]
        for place, operand in enumerate(wire.node.operands):
            source = wire.sources.get(place)
            if source and source not in names:
                names[source] = f"in{len(inputs)}"
                fresh = inputs[source] = _as_input(names[source], source.value)
                kind = helper.np_dtype_to_tensor_dtype(fresh.dtype)
                graph.input.append(helper.make_tensor_value_info(fresh.name, kind, fresh.shape))
            given = add_constant(graph, operand) if isinstance(operand, np.ndarray) else ""
            node.input.append(names[source] if source else given)
    graph.output.add(name=names[wires[-1]])
    if not any(each.domain in STANDARD_DOMAINS for each in model.opset_import):
        model.opset_import.add(version=13)
    return Piece(wires, model, list(inputs.values()), list(inputs))


def _negated(model: onnx.ModelProto) -> bytes:
    """With a Neg before its output, since the optimiser spares a node that gives an output."""
    graph = model.graph
    graph.node.add(op_type="Neg", input=[name := graph.output[0].name], output=[NEGATED])
    graph.output[0].name = NEGATED
    data = model.SerializeToString()
    graph.output[0].name = name
    graph.node.pop()
    return data


def _as_input(name: str, value: Value) -> Input:
    assert isinstance(value, Tensor | Piecewise | Scores | Codes)
    if isinstance(value, Codes):
        return Input(name, np.dtype(object), value.shape, None)
    return Input(name, (value.logits if isinstance(value, Scores) else value).dtype, value.shape, None)


class Comparisons:
    """Reads pieces again, and compares them with runs. Nothing is read, or run, twice."""

    def __init__(self) -> None:
        self._readings: dict[bytes, _Reading | None] = {}
        self._done: set[tuple[bytes, bytes]] = set()

    def compare(
        self, piece: Piece, data: bytes, optimising: Sequence[bool], negated: bool = False, rows: int | None = None
    ) -> None:
        """`data` is a model with the piece's inputs and its output: maybe `negated`, or for a batch of `rows`."""
        key, run = (sha256(each).digest() for each in (piece.model.SerializeToString(), data))
        if (key, run) in self._done:
            return
        self._done.add((key, run))
        with piece.named_in_errors():
            if key not in self._readings:
                self._readings[key] = _read(piece)
            if reading := self._readings[key]:
                reading.compare(data, optimising, negated, rows)
        if len(data) > LARGE_PIECE:
            del self._readings[key], reading
            gc.collect()


@dataclass(frozen=True, eq=False)
class _Reading:
    """A piece as a network, and the `points` to try. If it gives a label, `name` holds one of the `classes`."""

    network: Network
    layout: Layout
    output: Output
    points: Floats
    name: str
    classes: Constant | None

    def compare(self, data: bytes, optimising: Sequence[bool], negated: bool, rows: int | None) -> None:
        output, points, step = self.output, self.points, rows or 1
        layout = Layout([replace(each, batch=rows) for each in self.layout.inputs], self.layout.categories)
        if self.classes is not None:
            session = open_session(data, optimising[-1])
            batches = np.resize(points, (-(-len(points) // step), step, layout.size))
            labels = [run_session(session, [self.name], layout.feeds(each))[0].reshape(step) for each in batches]
            check_labels(self.network, self.classes, points, np.concatenate(labels)[: len(points)].tolist())
            return
        run_as = replace(output, name=NEGATED, scores=replace(output.scores, gain=-1.0)) if negated else output
        runners = [run_as.runner(data, layout, step, optimise) for optimise in optimising]
        if output.logits.dtype == np.float64 and not output.scores.keys and runners[0].is_single:
            raise Disagreement("float32", "float64")
        check_scores(self.network, output, points, np.stack([run(points) for run in runners]), deep=False)


def _read(piece: Piece) -> _Reading | None:
    graph, inputs = piece.model.graph, piece.inputs
    context = Context(piece.model, builder := Builder(sum(each.size for each in inputs)), 1)
    [(name, value)] = read_graph(graph, input_values(inputs), context).items()
    value = context.numbers(value) if isinstance(value, Piecewise) else value
    if not isinstance(value, Tensor | Scores | Label):
        return None
    layout = Layout(inputs, builder.categories)
    output = read_outputs({name: value}, builder, piece=True)
    network = builder.finish(output.logits, layout.placements())
    points = np.vstack([of_many_sizes(graph, layout), in_every_cell(context, layout, network, name)])
    return _Reading(network, layout, output, points, name, value.classes if isinstance(value, Label) else None)
