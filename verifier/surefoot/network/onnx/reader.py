"""From a path to a `ModelFile` that onnxruntime agrees with."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.network.file import ModelFile
from surefoot.network.layers import Network
from surefoot.network.onnx.agreement import check_agreement
from surefoot.network.onnx.builder import Builder
from surefoot.network.onnx.graph import read_graph
from surefoot.network.onnx.inputs import Input, Layout, fixed_batch, input_values, read_inputs, without_batch
from surefoot.network.onnx.node import Context
from surefoot.network.onnx.outputs import Output, read_outputs
from surefoot.network.onnx.runtime import Runner
from surefoot.network.onnx.source import Source, read_source


@dataclass(frozen=True, eq=False)
class OnnxFile(ModelFile):
    """Says how the file's own scores differ from p = head(logits).

    They are `mirrored` if they are [1 − p, p], and `normalised` if they are several sigmoids divided by their sum.
    """

    mirrored: bool = False
    normalised: bool = False


def read_onnx(path: str | Path) -> OnnxFile:
    """Read a piecewise linear network. Raises InputError, naming the file and the node, for anything else."""
    path = Path(path)
    try:
        source = read_source(path)
        inputs = read_inputs(source.model.graph)
        try:
            return _read_model(path.name, source, inputs)
        except InputError:
            if any(each.batch and each.batch > 1 for each in inputs):
                with suppress(InputError):
                    return _read_model(path.name, source, without_batch(inputs))
            raise
    except InputError as error:
        raise InputError(f"{path.name or path}: {error}", field="model") from error.__cause__


def _read_model(name: str, source: Source, inputs: Sequence[Input]) -> OnnxFile:
    builder = Builder()
    fixed = fixed_batch(inputs)
    with np.errstate(all="ignore"):
        values = read_graph(source.expanded.graph, input_values(inputs), Context(source.expanded, builder, fixed))
        output = read_outputs(values, builder)
    layout = Layout(inputs, builder.categories)
    network = builder.finish(output.logits, layout.placements())
    return OnnxFile(
        name=name,
        network=network,
        head=output.head,
        columns=layout.columns(),
        shape=inputs[0].shape,
        classes=output.classes,
        sha256=source.sha256,
        external=source.external,
        run=_agreeing_runner(_exposing(source.model, output.name), network, layout, output, fixed),
        mirrored=output.logits.size < output.scores.layout.size,
        normalised=output.normalised,
    )


def _exposing(model: onnx.ModelProto, name: str) -> bytes:
    """The model's bytes, with the tensor `name` among the outputs: a file may give only the label."""
    if any(output.name == name for output in model.graph.output):
        return model.SerializeToString()
    extra = onnx.ModelProto(graph=onnx.GraphProto(output=[onnx.ValueInfoProto(name=name)]))
    return model.SerializeToString() + extra.SerializeToString()  # protobuf merges messages laid end to end


def _agreeing_runner(model: bytes, network: Network, layout: Layout, output: Output, fixed: int) -> Runner:
    runner = Runner(model, layout, output.name, output.picks, output.scores.keys, fixed)
    try:
        check_agreement(network, output.head, output.normalised, layout, runner)
    except InputError:
        if fixed:
            raise
        return _agreeing_runner(model, network, layout, output, fixed=1)  # a free batch axis may work only for one
    return runner
