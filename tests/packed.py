"""Packed steps as lists that a test can edit, read and written from their description in docs/proofs.md."""

import base64
import zlib
from typing import NamedTuple

import numpy as np

KINDS = ("close", "split", "cut", "tighten")
TYPES = ("<u4", "<u4", "<f8", "u1")
FORMS = {"packed": 3, "brief": 1}


class Step(NamedTuple):
    kind: str
    pairs: list
    changes: np.ndarray


def text_of(array, kind):
    return base64.b64encode(zlib.compress(np.asarray(array, dtype=kind).tobytes())).decode()


def arrays_of(packed):
    return [np.frombuffer(zlib.decompress(base64.b64decode(a)), b) for a, b in zip(packed[2:], TYPES, strict=True)]


def unpack(packed):
    (heads, columns, numbers, changes), rows = arrays_of(packed), FORMS[packed[0]]
    pairs, changes = zip(columns.tolist(), numbers.tolist(), strict=True), changes.reshape(rows, len(heads), -1)
    return [
        Step(KINDS[head % 4], [next(pairs) for _ in range(head // 4)], changes[:, at]) for at, head in enumerate(heads)
    ]


def pack(polyhedron, steps, form="packed"):
    heads = [KINDS.index(step.kind) + 4 * len(step.pairs) for step in steps]
    columns, numbers = np.reshape([pair for step in steps for pair in step.pairs], (-1, 2)).T
    changes = np.stack([step.changes[: FORMS[form]] for step in steps], axis=1) if steps else []
    return [form, polyhedron, *map(text_of, (heads, columns, numbers, changes), TYPES)]


def edits(proof, edit):
    """A copy of the proof for each list of steps that `edit` makes of those in one of its packed steps."""
    for at, packed in enumerate(steps := proof["steps"]):
        for changed in edit(unpack(packed)) if packed[0] in FORMS else ():
            yield proof | {"steps": [*steps[:at], pack(packed[1], changed, packed[0]), *steps[at + 1 :]]}


def without_each_leaf(steps):
    """Trees that are still whole, in which a split and one of its halves, a leaf, are gone."""
    splits = []
    for at, step in enumerate(steps):
        if step.kind == "split":
            splits.append([at, None])
        while step.kind == "close" and splits and splits[-1][1] is not None:
            start, second = splits.pop()
            if all(one.kind != "split" for one in steps[second:at]):
                yield steps[:start] + steps[start + 1 : second] + steps[at + 1 :]
        if step.kind == "close" and splits:
            start, splits[-1][1] = splits[-1][0], at + 1
            if all(one.kind != "split" for one in steps[start + 1 : at]):
                yield steps[:start] + steps[at + 1 :]
