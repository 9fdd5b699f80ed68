"""The check on loading, rewrite by rewrite: does what onnxruntime makes of the whole graph compute what was read?

Its optimiser matches patterns loosely, and some reach across activations and branches, so no piece that is cut out
beforehand would show them all. Here it optimises the whole graph. Wherever it changed how a tensor is made, the nodes
that it put there are run on fresh inputs, against the reading of the nodes that they replace.
"""

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from surefoot.errors import InputError
from surefoot.graph.layers import MAX_FOLDED_SCALE
from surefoot.graph.onnx.folding import as_read, check_shapes, some_points
from surefoot.graph.onnx.fusions import refuse_loose_gelu
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context, Node, Wire
from surefoot.graph.onnx.operators import ON_DEMAND, READERS
from surefoot.graph.onnx.operators.steps import RULES
from surefoot.graph.onnx.pieces import Comparisons, Piece, cut_out
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.runtime import exposing, open_session, optimised, run_session
from surefoot.graph.onnx.stand_ins import Change
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Constant, Label, Scores

CURVED = {*ON_DEMAND["curves"].split(), "Sigmoid", "Softmax", "LogSoftmax"} - {"Mul", "Div"}
COVERED = {
    *("FusedGemm", "FusedMatMul", "FusedConv", "NhwcFusedConv", "ReorderInput", "ReorderOutput"),
    *("Gelu", "BiasGelu", "FastGelu", "QuickGelu"),
}
"""The operators of onnxruntime's own that may stand in for a curve: their kernels keep within its allowance.

A fused normalisation, say, may take a variance by another formula, which rounds in a way that samples do not show.
"""

LAYER = ("Gemm", "MatMul", "Conv", "Add")
"""What an activation is usually fused with. Those were compared without it, as a stretch."""


def check_rewrites(context: Context, layout: Layout, comparisons: Comparisons, sizes: Sequence[int]) -> None:
    """Raise InputError, naming the nodes, if the optimised graph computes anything else in batches of these sizes."""
    asks_for_shapes = any(node.proto.op_type in ("Shape", "Size") for node, _ in context.read)
    for model in _optimised_forms(context, layout, sizes):
        rewritten = _Rewritten(context, model, layout, sizes[0])
        for change in rewritten.changes():
            for rows in sizes:
                with change.piece.named_in_errors():
                    stand_in = change.stand_in(model, rewritten.run(rows), rows)
                _compare(change, stand_in, rows, comparisons)
        for rows in sizes if asks_for_shapes else ():
            check_shapes(context, layout, rewritten.run(rows).maps[0], rows)


def _compare(change: Change, stand_in: onnx.ModelProto, rows: int, comparisons: Comparisons) -> None:
    piece = change.piece
    with piece.named_in_errors():
        _refuse_uncovered(piece.model.graph, stand_in.graph)
        _refuse_transposed_vector(piece, stand_in.graph)
    comparisons.compare(piece, stand_in.SerializeToString(), (False,), rows=rows)
    usual = len(change.nodes) == 1 and all(each.node and each.node.proto.op_type in LAYER for each in piece.wires[:-1])
    if not usual and any(wire.bends for wire in piece.wires):
        from surefoot.graph.onnx.straightened import compare_straightened

        compare_straightened(change, stand_in, rows, comparisons)


def _optimised_forms(context: Context, layout: Layout, sizes: Sequence[int]) -> Iterator[onnx.ModelProto]:
    written_out = as_read(context)
    windowed = any(node.attribute("kernel_shape") or node.proto.op_type == "Conv" for node, _ in context.read)
    for level in ("extended", "all") if windowed else ("all",):
        yield (model := optimised(written_out.SerializeToString(), level))
        if written_out is not context.model:
            from surefoot.graph.onnx.branches import other_forms

            yield from other_forms(context, layout, level, model, sizes)


def _refuse_uncovered(old: onnx.GraphProto, new: onnx.GraphProto) -> None:
    """Rewrites that agree on samples, but round or overflow in a way that the float cover does not count."""
    before, after = ({node.op_type for node in graph.node} for graph in (old, new))
    if (unknown := after - before - COVERED - READERS.keys() - RULES.keys()) and before & CURVED:
        raise InputError(f"onnxruntime runs them as {min(unknown)}, which is not supported.")
    if before & {"Erf", "Tanh"} and any(operator.endswith("Gelu") for operator in after):
        refuse_loose_gelu(map(numpy_helper.to_array, old.initializer))
    if _overflows(new):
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


def _overflows(graph: onnx.GraphProto) -> bool:
    """Whether a product has a weight or a factor that is not finite. None had when it was read."""
    products = [node for node in graph.node if node.op_type.endswith(("Conv", "Gemm", "MatMul"))]
    names = {name for node in products for name in node.input}
    numbers = [numpy_helper.to_array(each) for each in graph.initializer if each.name in names]
    numbers += [np.array(each.f) for node in products for each in node.attribute if each.name in ("alpha", "beta")]
    return not all(np.isfinite(each).all() for each in numbers)


@dataclass(eq=False)
class _Rewritten:
    """The optimised `model`. A tensor that has kept its name must have kept its value."""

    context: Context
    model: onnx.ModelProto
    layout: Layout
    rows: int

    def __post_init__(self) -> None:
        self._makers = {name: node for node in self.model.graph.node for name in node.output if name}
        self._weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.model.graph.initializer}
        self._runs: dict[int, dict[str, Constant]] = {}
        self._names = {wire: name for name, wire in self.context.wires.items()}
        self._varying = {each.name for each in self.layout.inputs}
        for node in self.model.graph.node:
            if node.op_type not in ("Shape", "Size") and self._varying.intersection(node.input):
                self._varying.update(filter(None, node.output))

    def changes(self) -> Iterator[Change]:
        """Each piece that is made otherwise, with the nodes that make it now."""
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
                piece, nodes = self._change(wire, cuts)
                yield Change(piece, nodes, self._names)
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
        return self._weights[name] if name in self._weights else self.run(self.rows)[name]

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

    def _change(self, end: Wire, cuts: set[Wire]) -> tuple[Piece, list[onnx.NodeProto]]:
        """The piece grows until both graphs make its end from the same tensors."""
        while True:
            piece = cut_out(self.context, end, cuts)
            given = {self._names[source]: source for source in piece.sources}
            nodes, reached = self._leading_to(self._names[end], given)
            inner = [source for source in piece.sources if source.node]
            if merged := self._with_twins(piece, inner):
                cuts = cuts - merged
                continue
            if reached == given.keys():
                return piece, nodes
            if not inner:
                with piece.named_in_errors():
                    self._check_inputs(piece, reached)
                return piece, nodes
            unused = [source for source in inner if self._names[source] not in reached]
            cuts = cuts - {max(unused or inner, key=lambda source: source.number)}

    def _check_inputs(self, piece: Piece, reached: set[str]) -> None:
        """The graphs may differ only in an input whose type alone is used."""
        uses = ((wire.node.proto.op_type, *use) for wire in piece.wires if wire.node for use in wire.sources.items())
        used = (each for operator, at, each in uses if (operator, at) != ("CastLike", 1))
        needed = {self._names[each] for each in used if not each.node}
        if not needed <= reached <= set(map(self._names.__getitem__, piece.sources)):
            raise InputError("onnxruntime computes them from other inputs. Export the model with its constants folded.")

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

    def run(self, rows: int) -> ChainMap[str, Constant]:
        """Every tensor of one run, which shows the shapes and what is computed from them; and then the weights."""
        if rows not in self._runs:
            feeds, made = self.layout.feeds(some_points(rows, self.layout)), list(self._makers)
            self._runs[rows] = feeds | dict(zip(made, run_session(self._session, made, feeds), strict=True))
        return ChainMap(self._runs[rows], self._weights)

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return open_session(exposing(self.model, list(self._makers)), optimise=False)


def _alike(one: Constant, other: Constant) -> bool:
    """Whether they hold the same numbers, in any order and however often."""
    return np.array_equal(one, other) or np.array_equal(np.unique(one), np.unique(other), equal_nan=True)


def _outline(node: Node) -> tuple[str, object, int]:
    return node.proto.op_type, node.proto.output, len(node.proto.input)


def _is_table(wire: Wire, layered: Collection[object]) -> bool:
    return isinstance(wire.value, Piecewise) and wire.value in layered


def _gives_scores(wire: Wire) -> bool:
    return isinstance(wire.value, Label) or (isinstance(wire.value, Scores) and not wire.value.keys)
