"""An ONNX file and its external data, read once, so that what is hashed is what is parsed and run."""

import gzip
import hashlib
import io
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TypeAlias, TypeVar

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message

from surefoot.errors import InputError
from surefoot.graph.onnx import limits

Nodes: TypeAlias = Iterable[onnx.NodeProto]
Call: TypeAlias = tuple[str, str, str]
Part = TypeVar("Part", bound=Message)

RESERVED = ("ai.onnx", "com.microsoft", "com.ms.", "org.pytorch")
NOT_ONNX = "this is not an ONNX file, or it is damaged. Export the model with torch.onnx, skl2onnx or tf2onnx."


@dataclass(frozen=True, eq=False)
class Source:
    """`model` holds all its weights itself. `external` has the hash of each file that some came from.

    `expanded` is the same model with the bodies of its own functions written out, and no name used in two branches.
    """

    model: onnx.ModelProto
    expanded: onnx.ModelProto
    sha256: str
    external: Mapping[str, str]


def read_source(path: Path) -> Source:
    data = _read_bytes(path, spent=0)
    try:
        model = onnx.ModelProto.FromString(_unzipped(data))
    except (DecodeError, OSError, EOFError, zlib.error):
        raise InputError(NOT_ONNX) from None
    if not model.graph.output or not model.opset_import:
        raise InputError(NOT_ONNX)
    limits.NODES.check(len(model.graph.node))
    if any(graph.sparse_initializer for graph in inside(model, onnx.GraphProto)):
        raise InputError("sparse initializers are not supported. Export the weights as ordinary tensors.")
    external = _embed_external_data(model, path.parent, spent=model.ByteSize())
    for truths in (each for each in inside(model, onnx.TensorProto) if each.data_type == onnx.TensorProto.BOOL):
        if not {*truths.int32_data, *truths.raw_data} <= {0, 1}:
            raise InputError(f"its truth values {truths.name!r} are not 0 or 1, so runtimes differ. Export it again.")
    return Source(model, _with_own_names(with_functions_expanded(model)), hashlib.sha256(data).hexdigest(), external)


def _unzipped(data: bytes) -> bytes:
    """No ONNX file starts as gzip does."""
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.FILE_BYTES.most + 1)
        limits.FILE_BYTES.check(len(data))
    return data


def inside(message: Message, kind: type[Part]) -> Iterator[Part]:
    """Every message of this kind that the given one holds, at any depth."""
    for field, content in message.ListFields():
        for part in () if not field.message_type else [content] if isinstance(content, Message) else content:
            if isinstance(part, kind):
                yield part
            if not isinstance(part, onnx.TensorProto | onnx.ValueInfoProto):
                yield from inside(part, kind)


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
        _fill_in_defaults(list(inside(model, onnx.NodeProto)), functions)
        return onnx.inliner.inline_local_functions(model)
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


def defined(graph: onnx.GraphProto) -> set[str]:
    named = (each.name for each in (*graph.input, *graph.initializer))
    return {*named, *(name for node in graph.node for name in node.output if name)}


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
            if default.type in (default.GRAPH, default.GRAPHS):
                raise InputError(f"the default of {default.name!r} is a graph. Export it without functions.")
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


def _read_bytes(path: Path, spent: int) -> bytes:
    try:
        if not path.is_file():
            raise InputError("this is not a file." if path.exists() else "there is no such file.")
        limits.FILE_BYTES.check(spent + path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None


def _embed_external_data(model: onnx.ModelProto, folder: Path, spent: int) -> dict[str, str]:
    """Move external weights into the model, so that onnxruntime never opens a file. Returns the files' hashes."""
    files: dict[str, bytes] = {}
    embedded = spent
    for tensor in inside(model, onnx.TensorProto):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in files:
            files[location] = _read_external(folder, location, spent + sum(map(len, files.values())))
        start, length = entries.get("offset", "0"), entries.get("length", "0")
        end = int(start) + int(length) if re.fullmatch(r"\d{1,19},\d{1,19}", f"{start},{length}") else math.inf
        if end > len(files[location]):
            raise InputError(f"its external data {location!r} is cut short or from another export. Export again.")
        part = files[location][int(start) : int(end) if "length" in entries else None]
        limits.FILE_BYTES.check(embedded := embedded + len(part))
        tensor.raw_data = part
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return {location: hashlib.sha256(data).hexdigest() for location, data in files.items()}


def _read_external(folder: Path, location: str, spent: int) -> bytes:
    try:
        path = (folder / location).resolve()
        if Path(location).is_absolute() or not path.is_relative_to(folder.resolve()):
            raise InputError("it lies outside the model's folder.")
        return _read_bytes(path, spent)
    except (ValueError, TypeError, OSError, RuntimeError) as error:
        raise InputError(
            f"its external data {location!r} cannot be used: {error} "
            "Keep the data beside the model, or save the model as one file."
        ) from None
