"""The check on loading, piece by piece: each operator alone, and each stretch of them that onnxruntime may fuse.

At the file's outputs, a saturated head or a ReLU that is off hides whatever went wrong before it. So a piece is cut
out as a model of its own, with fresh inputs in place of the tensors that it reads. It is read again, and compared with
onnxruntime, optimised and not. Nothing here knows one operator from another.
"""

import gc
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
import onnx
from onnx import helper, numpy_helper

from surefoot.errors import InputError
from surefoot.graph.file import MISSING
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.agreement import Disagreement, check_labels, check_scores, feasible
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.graph import read_graph
from surefoot.graph.onnx.inputs import Input, Layout, input_values
from surefoot.graph.onnx.missing import missing_columns
from surefoot.graph.onnx.node import STANDARD_DOMAINS, Context, Wire, describe
from surefoot.graph.onnx.outputs import read_outputs
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.runtime import add_constant, open_session, run_session
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Codes, Label, Scores, Value

MOST_SAMPLES = 256
"""Up to this many, every category is tried."""

LARGE_PIECE = 2**23
"""Bytes. A piece that has been read takes ten times its size, and is held by its wires' cycles until collected."""

NEGATED = "negated"

SIZES = (1, 1, 1e12, 1e12, 1, 1, 3, 0.01, 100, 1e5, 1)
"""Of the sample inputs. The first four have one sign each, which shows padding. The last is at the piece's numbers."""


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


def check_pieces(context: Context, outputs: Sequence[str]) -> None:
    """Raise InputError, naming the nodes, if onnxruntime computes anything else than what `context` has read."""
    tables = {wire for wire in context.made if isinstance(wire.value, Piecewise) and wire.value in context.layered}
    tensors = [wire for wire in context.made if isinstance(wire.value, Tensor) or wire in tables]
    ends = [context.wires[name] for name in outputs if name in context.wires]
    uses = Counter(source for wire in context.made for source in wire.sources.values())
    before_bends = {each for wire in context.made if wire.bends for each in wire.sources.values() if not each.bends}
    joints = [wire for wire in tensors if uses[wire] > 1 or wire in before_bends or wire in tables]
    seen = set()
    for cuts in (set(tensors), set(joints)):
        for end in (wire for wire in context.made if wire in cuts or wire in ends):
            piece = cut_out(context, end, cuts)
            floats = isinstance(end.value, Tensor | Piecewise) and end.value.dtype.kind == "f"
            data = _negated(piece.model) if floats else piece.model.SerializeToString()
            if (digest := sha256(data).digest()) not in seen:
                seen.add(digest)
                compare(piece, data, (False, True) if len(piece.wires) + floats <= 2 else (True,), negated=floats)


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


def compare(piece: Piece, data: bytes, optimising: Sequence[bool], negated: bool = False) -> None:
    """Read the piece again, and compare it with runs of `data`: a model with the piece's inputs and output."""
    with piece.named_in_errors():
        _compare(piece, data, optimising, negated)
    if len(data) > LARGE_PIECE:
        gc.collect()


def _compare(piece: Piece, data: bytes, optimising: Sequence[bool], negated: bool) -> None:
    model, inputs = piece.model, piece.inputs
    context = Context(model, builder := Builder(sum(each.size for each in inputs)), 1)
    [(name, value)] = read_graph(model.graph, input_values(inputs), context).items()
    value = context.numbers(value) if isinstance(value, Piecewise) else value
    if not isinstance(value, Tensor | Scores | Label):
        return
    layout = Layout(inputs, builder.categories)
    output = read_outputs({name: value}, builder, piece=True)
    network = builder.finish(output.logits, layout.placements())
    points = np.vstack([_samples(model.graph, layout), _at_cuts(context, layout, name)])
    if isinstance(value, Label):
        session = open_session(data, optimising[-1])
        labels = [run_session(session, [name], layout.feeds(point[None]))[0].item() for point in points]
        check_labels(network, value.classes, points, labels)
    else:
        run_as = replace(output, name=NEGATED, scores=replace(output.scores, gain=-1.0)) if negated else output
        runners = [run_as.runner(data, layout, 1, optimise) for optimise in optimising]
        if output.logits.dtype == np.float64 and not output.scores.keys and runners[0].is_single:
            raise Disagreement("float32", "float64")
        check_scores(network, output, points, np.stack([run(points) for run in runners]), deep=False)


def _samples(graph: onnx.GraphProto, layout: Layout) -> Floats:
    rng = np.random.default_rng(0)
    count = min(max([len(SIZES), *map(len, layout.categories.values())]), MOST_SAMPLES)
    points = rng.normal(size=(count, layout.size)) * np.resize(SIZES, count)[:, None]
    points[:4] = np.abs(points[:4]) * [[1], [-1], [1], [-1]]
    # Limits, thresholds and keys are among the piece's own numbers.
    listed = [[each.f] if each.HasField("f") else each.floats for each in inside(graph, onnx.AttributeProto)]
    arrays = [each.ravel() for each in map(numpy_helper.to_array, inside(graph, onnx.TensorProto))]
    own = np.concatenate([[1.0], *listed, *(each for each in arrays if each.dtype.kind == "f")])
    points[-1] = rng.choice(own[np.isfinite(own)], layout.size) * rng.choice([0.9, 1, 1.1], layout.size)
    return feasible(points, layout, rng)


def _at_cuts(context: Context, layout: Layout, name: str) -> Floats:
    """Points at the ends of cells, and a missing value wherever the layers take one."""
    rng, ends = np.random.default_rng(0), defaultdict[int, list[float]](list)
    for block in (block for each in context.layered if isinstance(each, Piecewise) for _, block in each.parts):
        for argument, starts in block.grid.items():
            if not argument.source:
                numbers = argument.number(np.concatenate([starts[2:], starts[2:] - 1])).astype(np.float64)
                ends[argument.unit] += numbers[np.abs(numbers) < 2.0**30].tolist()
    missing = [at for at, imputed in missing_columns(context, layout, [name]).items() if imputed is None]
    count = min(max(map(len, ends.values()), default=0), MOST_SAMPLES)
    points = rng.normal(size=(count + 8 * bool(missing), layout.size))
    for column, own in ends.items():
        if own and column not in layout.categories:
            points[:, layout.slots(column)[0]] = np.resize(rng.permutation(own), len(points))
    for column in missing:
        points[count + rng.integers(8, size=3), layout.slots(column)[0]] = MISSING
    return feasible(points, layout, rng)
