"""The sampled policies as a file, which `policy sample` writes and `policy study` reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from surefoot.errors import InputError
from surefoot.explain.policy.tree import Tree
from surefoot_models.maze.grid import Maze
from surefoot_models.study.design import CONDITIONS, ENDINGS, KINDS, VERSION
from surefoot_models.study.sampler import Item, Question, Sampler

MAX_FILE_BYTES = 2**20


class _Stored(BaseModel):
    """The part of the file that counts. Trees and answers are worked out again."""

    version: Literal[1]
    seed: NonNegativeInt
    policies: list[Question]


@dataclass(frozen=True, eq=False)
class Materials:
    """`items` follow the order of `CONDITIONS`, and within each that of `ENDINGS`."""

    maze: Maze
    seed: int
    items: tuple[Item, ...]

    @classmethod
    def sample(cls, maze: Maze, seed: int, on_item: Callable[[], None] = lambda: None) -> Materials:
        items = []
        for item in Sampler(maze, seed).sample():
            items.append(item)
            on_item()
        return cls(maze, seed, tuple(items))

    @classmethod
    def read(cls, maze: Maze, path: Path) -> Materials:
        advice = "Write it with `surefoot policy sample --out FILE`."
        try:
            with path.open("rb") as file:
                stored = _Stored.model_validate_json(file.read(MAX_FILE_BYTES).removeprefix(b"\xef\xbb\xbf"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. {advice}", "policies") from None
        except ValidationError as error:
            first = error.errors()[0]
            fault = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
            raise InputError(f"{path} is not a file of policies ({fault}). {advice}", "policies") from None
        if [(one.sizes, one.ends_in) for one in stored.policies] != list(product(CONDITIONS, ENDINGS)):
            raise InputError(f"{path} must hold two policies for each condition, in order. {advice}", "policies")
        sampler = Sampler(maze, stored.seed)
        for number, one in enumerate(stored.policies, 1):
            if one.place not in sampler.fair_places(one.policy, one.sizes, one.ends_in):
                message = f"{path}: the trees or the question of policy {number} do not meet the study's design."
                raise InputError(f"{message} {advice}", "policies")
        return cls(maze, stored.seed, tuple(map(sampler.item, stored.policies)))

    def to_dict(self) -> dict[str, Any]:
        policies = [
            {"text": str(item.question.policy), **asdict(item.question), "answer": item.answer}
            | {kind: _tree_dict(item.trees[kind], item.fidelity[kind]) for kind in KINDS}
            for item in self.items
        ]
        return {"version": VERSION, "seed": self.seed, "maze": self.maze.to_dict(), "policies": policies}


def _tree_dict(tree: Tree, fidelity: float) -> dict[str, Any]:
    leaves = [{"box": leaf.box, "label": leaf.label} for leaf in tree.leaves]
    return {"fidelity": float(fidelity), "depth": tree.depth, "root": tree.to_dict()["root"], "leaves": leaves}
