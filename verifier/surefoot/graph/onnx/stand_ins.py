"""Nodes of the optimised graph as a model of their own, which can be compared with the piece that they replace."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from surefoot.errors import InputError
from surefoot.graph.onnx.batches import batch_axis
from surefoot.graph.onnx.node import Wire
from surefoot.graph.onnx.pieces import Piece
from surefoot.graph.onnx.runtime import add_constant
from surefoot.graph.onnx.tensor import Indices, Shape
from surefoot.graph.onnx.values import Constant


@dataclass(frozen=True, eq=False)
class Change:
    """The `nodes` make the end of the `piece`, whose wires have these `names`."""

    piece: Piece
    nodes: Sequence[onnx.NodeProto]
    names: Mapping[Wire, str]

    def stand_in(self, whole: onnx.ModelProto, run: Mapping[str, Constant], rows: int) -> onnx.ModelProto:
        """The nodes, for a batch of the piece's inputs and outputs. A `run` of the `whole` shows how the rows lie."""
        piece = self.piece
        model = onnx.ModelProto(ir_version=piece.model.ir_version, opset_import=whole.opset_import)
        graph, names = model.graph, {"": ""}
        for entry, name in zip(piece.inputs, map(self.names.__getitem__, piece.sources), strict=True):
            kind, shape = helper.np_dtype_to_tensor_dtype(entry.dtype), run[name].shape
            graph.input.append(helper.make_tensor_value_info(entry.name, kind, (rows, *entry.shape)))
            names[name] = _picked(graph, entry.name, _by_row(entry.shape, shape, rows).argsort(None).reshape(shape))
        for node in self.nodes:
            names |= {name: add_constant(graph, run[name]) for name in node.input if name not in names}
            made = [name and f"made{len(graph.node)}_{at}" for at, name in enumerate(node.output)]
            copy = graph.node.add(
                op_type=node.op_type, domain=node.domain, input=map(names.get, node.input), output=made
            )
            for attribute in node.attribute:
                copy.attribute.add().CopyFrom(attribute)
            names = dict(zip(node.output, made, strict=True)) | names
        value, name = piece.wires[-1].value, self.names[piece.wires[-1]]
        rows_of = _by_row(value.shape, run[name].shape, rows) if hasattr(value, "shape") else np.arange(rows)
        graph.output.extend(piece.model.graph.output)
        graph.node.add(op_type="Identity", input=[_picked(graph, names[name], rows_of)], output=[graph.output[0].name])
        return model


def _by_row(one: Shape, many: Shape, rows: int) -> Indices:
    """For each row, its flat indices in a tensor whose shape is `one` for a sample and `many` in a run."""
    axis = batch_axis(one, many, rows) if rows > 1 else 0 if one == many else None
    if axis is None:
        raise InputError(f"onnxruntime gives a tensor of shape {one} the shape {many} in a run of {rows}.")
    return np.stack(np.split(np.arange(math.prod(many)).reshape(many or 1), rows, axis)).reshape(rows, -1)


def _picked(graph: onnx.GraphProto, name: str, indices: Indices) -> str:
    """Adds nodes that take these flat indices of a tensor."""
    flat = graph.node.add(op_type="Reshape", input=[name, add_constant(graph, np.array([-1]))], output=[f"{name}/flat"])
    graph.node.add(op_type="Gather", input=[flat.output[0], add_constant(graph, indices)], output=[f"{name}/picked"])
    return f"{name}/picked"
