"""The study's conditions, which its materials and its analysis share."""

from itertools import product
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["complete", "contrastive"]
Size: TypeAlias = Literal["small", "large"]
Ending: TypeAlias = Literal["contrast", "action"]

KINDS: tuple[Kind, ...] = ("complete", "contrastive")
SIZES: tuple[Size, ...] = ("small", "large")
ENDINGS: tuple[Ending, ...] = ("contrast", "action")

CONDITIONS: tuple[tuple[Size, Size], ...] = tuple(product(SIZES, SIZES))
"""The size of a policy's complete tree, and that of its contrastive one."""

DEPTH: dict[Size, int] = {"small": 3, "large": 5}
LEAVES: dict[Size, tuple[int, int]] = {"small": (4, 5), "large": (9, 10)}

PRACTICE_QUESTIONS = 3
PRACTICE_TRIES = 2
CONTRAST_QUESTIONS = 5

VERSION = 1
"""Of the file of policies, and of a file of responses."""


def condition_name(sizes: tuple[Size, Size]) -> str:
    return f"{sizes[0]} complete, {sizes[1]} contrastive"
