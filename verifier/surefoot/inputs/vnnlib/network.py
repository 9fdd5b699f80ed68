"""The network that a property speaks of: all of a file's outputs, and beside them what else its comparisons read."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx.helper import make_node
from scipy import sparse

from surefoot.errors import InputError
from surefoot.features.fields import within
from surefoot.graph.file import ModelFile
from surefoot.graph.layers import Affine, Network, Relu
from surefoot.graph.onnx import read_onnx
from surefoot.graph.onnx.source import read_source
from surefoot.inputs.vnnlib.syntax import Comparison, parse_assertions, read_text

MAX_WAYS = 64


def read_network(path: Path, property_path: Path) -> ModelFile:
    """Y runs through all output tensors, unless they are forms of one decision and the property speaks of just one."""
    try:
        model, fault = read_onnx(path), None
    except InputError as error:
        fault = error
    if len((source := _source(path)).graph.output) > 1:
        with within(property_path.name, "property"):
            count = sum(name[0] == "Y" for name in parse_assertions(read_text(property_path))[0])
        if fault or count != model.network.outputs + model.mirrored:
            with TemporaryDirectory() as folder, within("With its outputs side by side"):
                (joined := Path(folder, path.name)).write_bytes(_joined(source).SerializeToString())
                return read_onnx(joined)
    if fault:
        raise fault
    return model


def _source(path: Path) -> onnx.ModelProto:
    try:
        return read_source(path).model
    except InputError:
        return onnx.ModelProto()


def _joined(model: onnx.ModelProto) -> onnx.ModelProto:
    graph, shape, whole = model.graph, "all outputs: shape", "all outputs"
    graph.node.append(make_node("Constant", [], [shape], value=onnx.numpy_helper.from_array(np.array([1, -1]))))
    rows = [make_node("Reshape", [one.name, shape], [f"{whole}: {at}"]) for at, one in enumerate(graph.output)]
    graph.node.extend([*rows, make_node("Concat", [row.output[0] for row in rows], [whole], axis=1)])
    for size in (size for one in graph.input for size in one.type.tensor_type.shape.dim[:1]):
        size.dim_value = size.dim_value or 1  # One row, as the outputs of several would be mixed.
    kind = graph.output[0].type.tensor_type.elem_type
    del graph.output[:]
    graph.output.append(onnx.helper.make_tensor_value_info(whole, kind, None))
    return model


def showing(network: Network, extra: Sequence[str]) -> Network:
    """The network with further outputs: X_i is an input, and Z_i what a neuron of the last ReLU layer reads."""
    if not extra:
        return network
    last, relu = len(network.layers), _last_relu(network)
    sources = {"X": 0, "Z": relu[0] if relu else 0}
    picks = [(last, at) for at in range(network.outputs)] + [(sources[name[0]], int(name[2:])) for name in extra]
    terms = []
    for source in sorted({source for source, _ in picks}):
        places = np.array([(row, at) for row, (own, at) in enumerate(picks) if own == source]).T
        shape = len(picks), network.sizes[source]
        terms.append((source, sparse.csr_array((np.ones(places.shape[1]), tuple(places)), shape=shape)))
    zeros = np.zeros(len(picks))
    return Network(network.inputs, (*network.layers, Affine(tuple(terms), zeros, zeros, roundings=0)))


def with_live_neurons(way: tuple[Comparison, ...], model: ModelFile) -> list[tuple[Comparison, ...]]:
    """Ways that together hold the same points, but can be ruled out where ReLUs sit at exactly 0.

    Bounds read < as ≤, and so never rule out Y_0 > 0 where Y_0 is 0. But Σ c_j·relu(Z_j) < 0 needs some Z_j > 0 among
    those with c_j < 0, and that can fail by a clear margin.
    """
    plain = model.head == "none" and not model.mirrored and (model.gain, model.shift) == (1, 0)
    strict = [one for one in way if one.strict and one.limit == 0 and all(name[0] == "Y" for name in one.coefficients)]
    if not (plain and strict and (relu := _last_relu(model.network))):
        return [way]
    choices, count = [], 1
    for one in strict:
        rows, factors = [int(name[2:]) for name in one.coefficients], np.array(list(one.coefficients.values()), float)
        weights = sparse.csr_array(relu[1].terms[0][1])[rows]
        falling = np.flatnonzero(factors @ weights < 1e-9 * (np.abs(factors) @ abs(weights)))
        exact = np.abs(factors).min() > 1e-100 and not relu[1].bias_size[rows].any()
        if exact and count * len(falling) <= MAX_WAYS:
            choices.append([Comparison({f"Z_{at}": Fraction(-1)}, Fraction(0), True, one.line) for at in falling])
            count *= len(falling)
    return [way + live for live in product(*choices)]


def _last_relu(network: Network) -> tuple[int, Affine] | None:
    """Where the outputs are an affine map of one ReLU layer alone: the value that this reads, and the map."""
    last = network.layers[-1] if network.layers else None
    if isinstance(last, Relu):
        zeros = np.zeros(network.outputs)
        return last.source, Affine(((0, sparse.eye_array(network.outputs, format="csr")),), zeros, zeros, 0)
    if isinstance(last, Affine) and len(last.terms) == 1 and (source := last.terms[0][0]):
        return (before.source, last) if isinstance(before := network.layers[source - 1], Relu) else None
    return None
