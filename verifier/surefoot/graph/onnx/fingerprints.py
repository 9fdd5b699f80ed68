"""Whether two graphs are the same but for the names inside them, their copies, and nodes that nothing needs."""

from collections.abc import Mapping
from hashlib import sha256

import onnx
from onnx import numpy_helper

from surefoot.errors import InputError
from surefoot.graph.onnx.runtime import LEVELS, optimised
from surefoot.graph.onnx.source import defined


def run_alike(one: onnx.ModelProto, other: onnx.ModelProto) -> bool:
    """Whether onnxruntime runs the same nodes for both, at each level of optimisation."""
    both = one.SerializeToString(), other.SerializeToString()
    return all(len({fingerprint(optimised(each, level).graph) for each in both}) == 1 for level in LEVELS)


def fingerprint(graph: onnx.GraphProto, outer: Mapping[str, bytes] = {"": b""}) -> bytes:
    """A hash of all that computes the outputs. The nodes must be in order, as those of an optimised graph are."""
    if hidden := defined(graph) & outer.keys():
        raise InputError(f"onnxruntime makes up the name {min(hidden)!r}, which the file uses too. Rename it.")
    known = {**outer, **{each.name: _hash(each.name) for each in graph.input}}
    known |= {each.name: _content(each) for each in graph.initializer}
    for node in graph.node:
        operands = [known[name] for name in node.input]
        key = node.domain, node.op_type, sorted(_setting(each, known) for each in node.attribute), operands
        copies = key[:2] == ("", "Identity")
        known |= {name: operands[0] if copies else _hash(key, at) for at, name in enumerate(node.output) if name}
    return _hash([known[each.name] for each in graph.output])


def _setting(attribute: onnx.AttributeProto, known: Mapping[str, bytes]) -> bytes:
    if attribute.HasField("g"):
        return _hash(attribute.name, fingerprint(attribute.g, known))
    if attribute.HasField("t"):
        return _hash(attribute.name, _content(attribute.t))
    return sha256(attribute.SerializeToString()).digest()


def _content(tensor: onnx.TensorProto) -> bytes:
    return sha256(numpy_helper.from_array(numpy_helper.to_array(tensor)).SerializeToString()).digest()


def _hash(*parts: object) -> bytes:
    return sha256(repr(parts).encode()).digest()
