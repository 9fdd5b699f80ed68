"""Uploaded files, saved under names that are safe to use as paths."""

import re
import shutil
from pathlib import Path
from typing import Annotated

from fastapi import UploadFile
from pydantic import BeforeValidator, WithJsonSchema
from starlette.concurrency import run_in_threadpool

MAX_NAME_BYTES = 200

_BINARY = {"type": "string", "format": "binary"}  # The form in which /docs offers a file chooser.
RequiredFile = Annotated[UploadFile, WithJsonSchema(_BINARY)]
OptionalFile = Annotated[UploadFile | None, WithJsonSchema(_BINARY)]
OptionalFiles = Annotated[
    list[UploadFile] | None,
    BeforeValidator(lambda parts: [part for part in parts if part != ""]),  # What /docs sends for no file.
    WithJsonSchema({"type": "array", "items": _BINARY, "examples": [[]]}),
]


def was_chosen(upload: UploadFile) -> bool:
    """A browser sends a file field that was left alone as a file with no name and no content."""
    return bool(upload.filename or upload.size)


def safe_name(upload: UploadFile, default: str) -> str:
    """The last part of the client's file name, with `_` for whatever is not a letter, a digit or mild punctuation."""
    name = re.sub(r"[^\w .,+=()-]", "_", re.split(r"[/\\]", upload.filename or "")[-1])
    return name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore") if name.strip(". ") else default


async def save(upload: UploadFile, path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as stream:
        await run_in_threadpool(shutil.copyfileobj, upload.file, stream)
    return path
