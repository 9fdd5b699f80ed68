"""The check on loading, rewrite by rewrite: does what onnxruntime makes of the whole graph compute what was read?

Its optimiser matches patterns loosely, and some reach across activations and branches, so no piece that is cut out
beforehand would show them all. Here it optimises the whole graph. Wherever it changed how a tensor is made, the nodes
that it put there are run on fresh inputs, against the reading of the nodes that they replace.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import numpy_helper

from surefoot.errors import InputError
from surefoot.graph.layers import MAX_FOLDED_SCALE
from surefoot.graph.onnx.folding import as_read, some_points, without_branches
from surefoot.graph.onnx.fusions import refuse_loose_gelu
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context, Node, Wire
from surefoot.graph.onnx.operators import ON_DEMAND, READERS
from surefoot.graph.onnx.operators.steps import RULES
from surefoot.graph.onnx.pieces import Comparisons, Piece, cut_out
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.runtime import add_constant, exposing, open_session, optimised, run_session
from surefoot.graph.onnx.tensor import Indices, Shape, Tensor
from surefoot.graph.onnx.values import Constant, Label, Scores

CURVED = {*ON_DEMAND["curves"].split(), "Sigmoid", "Softmax", "LogSoftmax"} - {"Mul", "Div"}
COVERED = {
    *("FusedGemm", "FusedMatMul", "FusedConv", "NhwcFusedConv", "ReorderInput", "ReorderOutput"),
    *("Gelu", "BiasGelu", "FastGelu", "QuickGelu"),
}
"""The operators of onnxruntime's own that may stand in for a curve: their kernels keep within its allowance.

A fused normalisation, say, may take a variance by another formula, which rounds in a way that samples do not show.
"""


def check_rewrites(context: Context, layout: Layout, comparisons: Comparisons) -> None:
    """Raise InputError, naming the nodes, if the optimised graph computes anything else than what was read."""
    for model in _optimised_forms(context, layout):
        rewritten = _Rewritten(context, model, layout)
        for piece, stand_in in rewritten.changes():
            with piece.named_in_errors():
                _refuse_uncovered(piece.model.graph, stand_in.graph)
                _refuse_transposed_vector(piece, stand_in.graph)
            comparisons.compare(piece, stand_in.SerializeToString(), (False,))


def _optimised_forms(context: Context, layout: Layout) -> Iterator[onnx.ModelProto]:
    """With its branches written out first, the names inside them are kept; but then it may be optimised otherwise."""
    written_out = as_read(context)
    windowed = any(node.attribute("kernel_shape") or node.proto.op_type == "Conv" for node, _ in context.read)
    for layouts in (False, True) if windowed else (True,):
        yield optimised(written_out.SerializeToString(), layouts)
        if written_out is not context.model:
            yield without_branches(optimised(context.model.SerializeToString(), layouts), layout, context.batch or 1)


def _refuse_uncovered(old: onnx.GraphProto, new: onnx.GraphProto) -> None:
    """Rewrites that agree on samples, but round or overflow in a way that the float cover does not count."""
    before, after = ({node.op_type for node in graph.node} for graph in (old, new))
    if (unknown := after - before - COVERED - READERS.keys() - RULES.keys()) and before & CURVED:
        raise InputError(f"onnxruntime runs them as {min(unknown)}, which is not supported.")
    if before & {"Erf", "Tanh"} and any(operator.endswith("Gelu") for operator in after):
        refuse_loose_gelu(map(numpy_helper.to_array, old.initializer))
    if _infinite(new) > _infinite(old):
        raise InputError("onnxruntime multiplies their constants to more than a float can hold. Scale them down.")
    backwards = [node.op_type for node in reversed(old.node)]
    if "FusedMatMul" in after and {"Mul", "Div"}.intersection(backwards[backwards.index("MatMul") :]):
        named = {name for node in old.node if node.op_type in ("Mul", "Div") for name in node.input}
        factors = (numpy_helper.to_array(each) for each in old.initializer if each.name in named)
        if sum(np.abs(np.log2(np.abs(each))).max() for each in factors) > np.log2(MAX_FOLDED_SCALE):
            raise InputError("onnxruntime moves a factor far from 1 across the product. Fold it into the weights.")


def _refuse_transposed_vector(piece: Piece, new: onnx.GraphProto) -> None:
    flags = (each for node in new.node if node.op_type == "FusedMatMul" for each in node.attribute)
    products = (wire.node for wire in piece.wires if wire.node and wire.node.proto.op_type == "MatMul")
    by_vector = any(len(getattr(each, "shape", ())) == 1 for node in products for each in node.operands)
    if by_vector and any(each.name.startswith("trans") and each.i for each in flags):
        raise InputError("onnxruntime loses a Transpose that it fuses into a product with a vector. Use a matrix.")


def _infinite(graph: onnx.GraphProto) -> int:
    numbers = [numpy_helper.to_array(each) for each in graph.initializer if each.data_type in (1, 11)]
    numbers += [np.array(each.f) for node in graph.node for each in node.attribute if each.name == "alpha"]
    return sum(int(np.sum(~np.isfinite(each))) for each in numbers)


@dataclass(eq=False)
class _Rewritten:
    """The optimised `model`. A tensor that has kept its name must have kept its value."""

    context: Context
    model: onnx.ModelProto
    layout: Layout

    def __post_init__(self) -> None:
        self._makers = {name: node for node in self.model.graph.node for name in node.output if name}
        self._weights = {tensor.name: tensor for tensor in self.model.graph.initializer}
        self._names = {wire: name for name, wire in self.context.wires.items()}
        self._varying = {each.name for each in self.layout.inputs}
        for node in self.model.graph.node:
            if node.op_type not in ("Shape", "Size") and self._varying.intersection(node.input):
                self._varying.update(filter(None, node.output))

    def changes(self) -> Iterator[tuple[Piece, onnx.ModelProto]]:
        """Each piece that is made otherwise, and a model of what makes it now."""
        scaled = self._scaled_early()
        named = [wire for wire in self.context.made if self._names.get(wire) in self._makers and wire not in scaled]
        layered = self.context.layered
        cuts = {wire for wire in named if isinstance(wire.value, Tensor) or _is_table(wire, layered)}
        ends = cuts | {wire for wire in named if _gives_scores(wire)}
        cuts |= {wire for wire in ends if wire.value in layered}
        unchecked = set[Wire]()
        for wire in self.context.made:
            assert wire.node
            if unchecked.isdisjoint(wire.sources.values()) and self._is_kept(wire):
                continue
            if wire in ends:
                piece, nodes, reached = self._change(wire, cuts)
                yield piece, self._stand_in(piece, nodes, reached)
                with piece.named_in_errors():
                    self._check_folding(piece, nodes)
            else:
                unchecked.add(wire)

    def _scaled_early(self) -> set[Wire]:
        """A batch normalisation may be folded into a product across moves, which keep their names all the same."""
        found = set[Wire]()
        for wire in reversed(self.context.made):
            assert wire.node
            folded = wire.node.proto.op_type == "BatchNormalization" and not self._is_kept(wire)
            if folded or (wire in found and wire.node.moves):
                found.update(wire.sources.values())
        return found

    def _is_kept(self, wire: Wire) -> bool:
        old, new = wire.node, self._makers.get(self._names.get(wire, ""))
        assert old
        if new is None or (new.op_type, new.output, len(new.input)) != _outline(old):
            return False
        attributes = {each.name: each for each in new.attribute}  # with the defaults written out
        if any(attributes.get(each.name) != each for each in old.proto.attribute):
            return False
        return all(
            np.array_equal(self._constant(now), operand)
            if isinstance(operand, np.ndarray) and (now in self._weights or operand.dtype.kind == "f")
            else now == before
            for before, now, operand in zip(old.proto.input, new.input, old.operands, strict=True)
        )

    def _constant(self, name: str) -> Constant:
        return numpy_helper.to_array(self._weights[name]) if name in self._weights else self._run[name]

    def _check_folding(self, piece: Piece, nodes: Sequence[onnx.NodeProto]) -> None:
        """onnxruntime may leave a constant unfolded, and then rewrite how it is computed or where it enters.

        Samples might not show that, so each of the file's own constants must be one that the piece was read with.
        """
        own = {each.name for each in self.context.model.graph.initializer}
        own.update(name for node, _ in self.context.read for name in node.proto.output)
        operands = (each for wire in piece.wires if wire.node for each in wire.node.operands)
        read = [each for each in operands if isinstance(each, np.ndarray) and each.dtype.kind == "f"]
        divides = any(wire.node and wire.node.may_divide for wire in piece.wires)
        for node in (node for node in nodes if node.op_type != "Div" or not divides):
            for name in own.intersection(node.input) - self._varying:
                if (now := self._constant(name)).dtype.kind == "f" and not any(_alike(now, each) for each in read):
                    raise InputError(f"onnxruntime computes with the constant {name!r} otherwise. Export it folded.")

    def _change(self, end: Wire, cuts: set[Wire]) -> tuple[Piece, list[onnx.NodeProto], set[str]]:
        """The piece grows until both graphs make its end from the same tensors."""
        while True:
            piece = cut_out(self.context, end, cuts)
            given = {self._names[source]: source for source in piece.sources}
            nodes, reached = self._leading_to(self._names[end], given)
            inner = [source for source in piece.sources if source.node]
            if merged := self._with_twins(piece, inner):
                cuts = cuts - merged
                continue
            if reached == given.keys() or not inner:
                return piece, nodes, reached
            unused = [source for source in inner if self._names[source] not in reached]
            cuts = cuts - {max(unused or inner, key=lambda source: source.number)}

    def _with_twins(self, piece: Piece, sources: Collection[Wire]) -> set[Wire]:
        """The sources that a part of the piece computes once more. The optimiser may have put one for the other."""
        if len(piece.sources) < 2:
            return set()
        own = {self._expressions[wire] for wire in piece.wires if wire.node and wire.node.proto.op_type != "Identity"}
        return {source for source in sources if self._expressions[source] in own}

    @cached_property
    def _expressions(self) -> Mapping[Wire, int]:
        """Wires share a number if equal nodes make them from equal operands."""
        found, numbers = dict[Wire, int](), dict[object, int]()
        for wire in self.context.made:
            assert wire.node
            proto, sources = wire.node.proto, wire.sources
            operands = (
                found.get(sources[at], sources[at]) if at in sources else hash(np.asarray(each).tobytes())
                for at, each in enumerate(wire.node.operands)
            )
            attributes = frozenset(hash(each.SerializeToString()) for each in proto.attribute)
            key = proto.op_type, wire.place, attributes, *operands
            copies = proto.op_type == "Identity" and sources[0] in found
            found[wire] = found[sources[0]] if copies else numbers.setdefault(key, len(numbers))
        return found

    def _leading_to(self, end: str, given: Collection[str]) -> tuple[list[onnx.NodeProto], set[str]]:
        """The nodes that make `end`; and the tensors that they start from, which are `given` or the graph's inputs."""
        inner, reached, waiting = set[str](), set[str](), [end]
        while waiting:
            name = waiting.pop()
            if name in given or name not in self._makers:
                reached.add(name)
            elif name not in inner:
                inner.add(name)
                waiting += self._varying.intersection(self._makers[name].input)
        return [node for node in self.model.graph.node if inner.intersection(node.output)], reached

    def _stand_in(self, piece: Piece, nodes: list[onnx.NodeProto], reached: set[str]) -> onnx.ModelProto:
        """The nodes, with the piece's inputs and output. A fixed batch is filled with copies of the one sample."""
        model = onnx.ModelProto(ir_version=piece.model.ir_version, opset_import=self.model.opset_import)
        graph, names = model.graph, {"": ""}
        graph.input.extend(piece.model.graph.input)
        graph.output.extend(piece.model.graph.output)
        for entry, name in zip(piece.inputs, map(self._names.__getitem__, piece.sources), strict=True):
            one, many = _aligned(entry.shape, self._run[name].shape)
            names[name] = _picked(
                graph, entry.name, np.tile(np.arange(entry.size).reshape(one), np.divide(many, one).astype(int))
            )
        for name in reached - names.keys():
            names[name] = add_constant(graph, self._run[name])
        for node in nodes:
            for name in (name for name in node.input if name not in names):
                names[name] = add_constant(graph, self._constant(name))
            made = [name and f"made{len(graph.node)}_{at}" for at, name in enumerate(node.output)]
            copy = graph.node.add(
                op_type=node.op_type, domain=node.domain, input=map(names.get, node.input), output=made
            )
            for attribute in node.attribute:
                copy.attribute.add().CopyFrom(attribute)
            names = dict(zip(node.output, made, strict=True)) | names
        end = piece.wires[-1]
        result = self._run[self._names[end]]
        rows = self.context.batch or 1
        one, many = _aligned(getattr(end.value, "shape", (result.size // rows,)), result.shape)
        first = np.arange(result.size).reshape(many)[tuple(map(slice, one))]
        picked = _picked(graph, names[self._names[end]], first)
        graph.node.add(op_type="Identity", input=[picked], output=[graph.output[0].name])
        return model

    @cached_property
    def _run(self) -> Mapping[str, Constant]:
        """Every tensor of one run: it shows the shapes, and the constants that the graph computes from them."""
        feeds, made = self.layout.feeds(some_points(self.context.batch or 1, self.layout)), list(self._makers)
        session = open_session(exposing(self.model, made), optimise=False)
        return feeds | dict(zip(made, run_session(session, made, feeds), strict=True))


def _alike(one: Constant, other: Constant) -> bool:
    """Whether they hold the same numbers, in any order and however often."""
    return np.array_equal(one, other) or np.array_equal(np.unique(one), np.unique(other), equal_nan=True)


def _outline(node: Node) -> tuple[str, object, int]:
    return node.proto.op_type, node.proto.output, len(node.proto.input)


def _is_table(wire: Wire, layered: Collection[object]) -> bool:
    return isinstance(wire.value, Piecewise) and wire.value in layered


def _gives_scores(wire: Wire) -> bool:
    return isinstance(wire.value, Label) or (isinstance(wire.value, Scores) and not wire.value.keys)


def _aligned(one: Shape, many: Shape) -> tuple[Shape, Shape]:
    """The shapes of a tensor for one sample and in a run, with as many axes each."""
    return (1,) * (len(many) - len(one)) + one, (1,) * (len(one) - len(many)) + many


def _picked(graph: onnx.GraphProto, name: str, indices: Indices) -> str:
    """Adds nodes that take these flat indices of a tensor."""
    flat = graph.node.add(op_type="Reshape", input=[name, add_constant(graph, np.array([-1]))], output=[f"{name}/flat"])
    graph.node.add(op_type="Gather", input=[flat.output[0], add_constant(graph, indices)], output=[f"{name}/picked"])
    return f"{name}/picked"
