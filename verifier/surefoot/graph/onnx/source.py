"""An ONNX file and its external data, read once, so that what is hashed is what is parsed and run."""

import gzip
import hashlib
import io
import math
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message

from surefoot.errors import InputError
from surefoot.graph.onnx import limits

Part = TypeVar("Part", bound=Message)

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
    for imports in (each.opset_import for each in (model, *model.functions)):
        versions = {(each.domain or "ai.onnx", each.version) for each in imports}
        if len(dict(versions)) < len(versions):
            raise InputError("it imports two versions of one opset, so its meaning is in doubt. Export it again.")
    if any(graph.sparse_initializer for graph in inside(model, onnx.GraphProto)):
        raise InputError("sparse initializers are not supported. Export the weights as ordinary tensors.")
    external = _embed_external_data(model, path.parent, spent=model.ByteSize())
    for tensor in inside(model, onnx.TensorProto):
        if tensor.data_type == tensor.BOOL and not {*tensor.int32_data, *tensor.raw_data} <= {0, 1}:
            raise InputError(f"its truth values {tensor.name!r} are not 0 or 1, so runtimes differ. Export it again.")
        if any(b"\0" in text for text in tensor.string_data):
            raise InputError(f"its text {tensor.name!r} holds a NUL, which some readers drop. Export it without.")
    return Source(model, _expanded(model), hashlib.sha256(data).hexdigest(), external)


def _expanded(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.functions and not any(inside(model.graph, onnx.GraphProto)):
        return model
    from surefoot.graph.onnx.expansion import expanded

    return expanded(model)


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


def defined(graph: onnx.GraphProto) -> set[str]:
    named = (each.name for each in (*graph.input, *graph.initializer))
    return {*named, *(name for node in graph.node for name in node.output if name)}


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
        if len(entries) < len(tensor.external_data) or entries.keys() - {"location", "offset", "length", "checksum"}:
            raise InputError(f"the external data of {tensor.name!r} has entries of a runtime's own. Export it again.")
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
