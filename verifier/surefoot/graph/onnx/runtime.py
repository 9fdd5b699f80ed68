"""onnxruntime, on the whole file and on single nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.tensor import Indices
from surefoot.graph.onnx.values import Constant

ROWS_AT_ONCE = 128
"""How many rows go into one run of a file whose batch size is free."""

LEVELS = {
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
"""Of optimisation. The last is the default, and adds only other layouts for convolutions to the one before."""


class RuntimeRefusal(InputError):
    """onnxruntime cannot load or run the model. Its own errors share no base class."""

    def __init__(self, cause: object) -> None:
        super().__init__(
            f"onnxruntime rejects it: {str(cause).strip()[:600]!r}. Export it in float32, at opset 7 or up."
        )


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return options


def open_session(model: bytes, optimise: bool = True) -> onnxruntime.InferenceSession:
    options = _options()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise RuntimeRefusal(error) from None


def optimised(model: bytes, level: str = "all") -> onnx.ModelProto:
    """The graph that onnxruntime runs for the model at one of the `LEVELS`."""
    try:
        data = onnxruntime.ModelCompiler(_options(), model, graph_optimization_level=LEVELS[level]).compile_to_bytes()
    except Exception as error:
        raise RuntimeRefusal(error) from None
    return onnx.ModelProto.FromString(data)


def exposing(model: onnx.ModelProto, names: Sequence[str]) -> bytes:
    """The model's bytes, with these tensors among its outputs."""
    outputs = {output.name for output in model.graph.output}
    extra = onnx.GraphProto(output=[onnx.ValueInfoProto(name=name) for name in names if name not in outputs])
    return model.SerializeToString() + onnx.ModelProto(graph=extra).SerializeToString()  # protobuf merges the two


def add_constant(graph: onnx.GraphProto, array: Constant) -> str:
    graph.initializer.append(numpy_helper.from_array(array, name := f"constant{len(graph.initializer)}"))
    return name


def run_node(proto: onnx.NodeProto, operands: Sequence[Constant | None], model: onnx.ModelProto) -> list[Constant]:
    """The node's results for constant operands, under the model's opsets and in the operands' own precision."""
    alone = onnx.ModelProto(ir_version=max(model.ir_version, 4), opset_import=model.opset_import)
    node = alone.graph.node.add(op_type=proto.op_type, domain=proto.domain, attribute=proto.attribute)
    node.input.extend("" if each is None else add_constant(alone.graph, each) for each in operands)
    node.output.extend(results := [alone.graph.output.add(name=f"out{at}").name for at in range(len(proto.output))])
    for result in onnx.shape_inference.infer_shapes(alone).graph.output:
        limits.WEIGHTS.check(math.prod(axis.dim_value for axis in result.type.tensor_type.shape.dim))
    arrays = run_session(open_session(alone.SerializeToString(), optimise=False), results, {})
    if not all(isinstance(each, np.ndarray) for each in arrays):
        raise InputError("sequences and maps are not supported.")
    return arrays


def run_session(session: onnxruntime.InferenceSession, outputs: list[str], feeds: dict[str, Constant]) -> list[Any]:
    try:
        return list(session.run(outputs, feeds))
    except Exception as error:
        raise RuntimeRefusal(error) from None


@dataclass(eq=False)
class Runner:
    """Runs the file on rows of the network's input, and returns the elements `picks` of the `width` in its `output`.

    `keys` orders an output that is a map. `fixed` is the number of rows that each run must have, if there is one.
    The `shift` and the `gain` that the file applies to its scores are undone.
    """

    model: bytes = field(repr=False)
    layout: Layout
    output: str
    picks: Indices
    width: int
    keys: Sequence[str | int] | None
    fixed: int
    optimise: bool = True
    gain: float = 1.0
    shift: float = 0.0

    def __post_init__(self) -> None:
        self._session = open_session(self.model, self.optimise)

    @property
    def is_single(self) -> bool:
        """Whether the output holds float32."""
        return any((each.name, each.type) == (self.output, "tensor(float)") for each in self._session.get_outputs())

    def __reduce__(self) -> tuple[type["Runner"], tuple[Any, ...]]:
        return Runner, tuple(getattr(self, each.name) for each in fields(self))

    def __call__(self, points: Floats) -> Floats:
        points = np.atleast_2d(np.asarray(points, dtype=np.float64))
        if points.shape[1:] != (self.layout.size,):
            raise ValueError(f"expected rows of {self.layout.size} numbers, not an array of shape {points.shape}")
        step = self.fixed or ROWS_AT_ONCE
        batches = (self._run_batch(points[start : start + step]) for start in range(0, len(points), step))
        return (np.concatenate([np.empty((0, len(self.picks))), *batches]) - self.shift) / self.gain

    def _run_batch(self, points: Floats) -> Floats:
        filled = points if len(points) >= self.fixed else np.resize(points, (self.fixed, points.shape[1]))
        result = run_session(self._session, [self.output], self.layout.feeds(filled))[0]
        if self.keys is not None:
            result = np.array([[row[key] for key in self.keys] for row in result])
        if result.size % len(filled) or result.size // len(filled) != self.width:
            raise InputError(
                f"onnxruntime gives {result.size} numbers, and the ONNX specification {len(filled) * self.width}, so "
                "its meaning is in doubt. Export it with explicit padding, and one row of scores for each sample."
            )
        return result.reshape(len(filled), -1)[: len(points), self.picks]
