"""A file's own functions are written out, and its branches get names of their own, before it is read.

onnxruntime does both in its own way. Every other check is made on our expansion, so it must come to the same graph.
"""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import TypeAlias

import onnx
import onnx.inliner

from surefoot.errors import InputError
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.fingerprints import run_alike
from surefoot.graph.onnx.source import defined, inside

Nodes: TypeAlias = Iterable[onnx.NodeProto]
Call: TypeAlias = tuple[str, str, str]

RESERVED = ("ai.onnx", "com.microsoft", "com.ms.", "org.pytorch")


def expanded(model: onnx.ModelProto) -> onnx.ModelProto:
    return _with_own_names(with_functions_expanded(model))


def check_expansion(model: onnx.ModelProto, ours: onnx.ModelProto) -> None:
    if not run_alike(model, ours):
        raise InputError(
            "onnxruntime expands its functions or branches otherwise than ONNX does. Export it without functions."
        )


def with_functions_expanded(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.functions:
        return model
    functions = {(function.domain, function.name, function.overload): function for function in model.functions}
    for domain, name, _ in functions:
        if not domain or str(domain).startswith(RESERVED):
            raise InputError(
                f"its function {name!r} is in a domain where a runtime prefers its own. Rename the domain."
            )
    if len({key[:2] for key in functions}) < len(model.functions):
        raise InputError("two of its functions share a name, and runtimes mix them up. Export it without functions.")
    try:
        limits.NODES.check(_expanded_size(model.graph.node, {key: each.node for key, each in functions.items()}, {}))
        copy = onnx.ModelProto.FromString(model.SerializeToString())
        _fill_in_defaults(list(inside(copy, onnx.NodeProto)), functions)
        return onnx.inliner.inline_local_functions(copy)
    except (RuntimeError, onnx.checker.ValidationError):
        raise InputError("its functions cannot be expanded. Export it without functions.") from None


def _with_own_names(model: onnx.ModelProto) -> onnx.ModelProto:
    """Branches that lie side by side may each define the same name. A name that hides an outer one is refused."""
    if not (branches := list(inside(model.graph, onnx.GraphProto))):
        return model
    copy, taken = onnx.ModelProto.FromString(model.SerializeToString()), defined(model.graph)
    everywhere = taken.union(*map(defined, branches))
    for place, graph in enumerate([copy.graph, *inside(copy.graph, onnx.GraphProto)]):
        own, inner = defined(graph), list(inside(graph, onnx.GraphProto))
        if hidden := own & set().union(*map(defined, inner)):
            raise InputError(f"{min(hidden)!r} is defined twice. Export the model again.")
        if place:
            fresh = (name for number in count() if (name := f"branch{number}") not in everywhere | taken)
            _rename([graph, *inner], dict(zip(sorted(own & taken), fresh, strict=False)))
            taken |= defined(graph)
    return copy


def _rename(graphs: Iterable[onnx.GraphProto], names: Mapping[str, str]) -> None:
    for graph in graphs:
        for each in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            each.name = names.get(each.name, each.name)
        for listed in (listed for node in graph.node for listed in (node.input, node.output)):
            listed[:] = [names.get(name, name) for name in listed]


def _fill_in_defaults(nodes: Nodes, functions: Mapping[Call, onnx.FunctionProto]) -> None:
    """onnx's inliner drops the defaults of a function's attributes, which a runtime honours."""
    for node in nodes:
        given = {attribute.name: attribute for attribute in node.attribute}
        for default in functions.get((node.domain, node.op_type, node.overload), onnx.FunctionProto()).attribute_proto:
            if default.type in (default.GRAPH, default.GRAPHS) or default.ref_attr_name:
                raise InputError(f"the default of {default.name!r} is a graph or a name. Export it without functions.")
            if default.name not in given:
                node.attribute.append(default)
            elif given[default.name].ref_attr_name:
                raise InputError(f"{default.name!r} may have two defaults. Export it without functions.")


def _expanded_size(nodes: Nodes, bodies: Mapping[Call, Nodes], sizes: dict[Call, int]) -> int:
    """The number of nodes after expansion. `sizes` remembers it for each function."""
    total = 0
    for node in (each for outer in nodes for each in (outer, *inside(outer, onnx.NodeProto))):
        call = node.domain, node.op_type, node.overload
        if call in bodies and call not in sizes:
            sizes[call] = _expanded_size(bodies[call], bodies, sizes)
        total += sizes.get(call, 1)
    return total
