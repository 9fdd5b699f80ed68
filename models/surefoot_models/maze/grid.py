"""A square maze, and what an agent in it can see."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

Place: TypeAlias = tuple[int, int]

MOVES: dict[str, Place] = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
ACTIONS = (*MOVES, "stay")


@dataclass(frozen=True)
class Maze:
    """Places are (x, y), from (0, 0) at the bottom left. The outer wall blocks a move as an obstacle does."""

    size: int
    obstacles: frozenset[Place]
    goal: frozenset[Place]

    @classmethod
    def read(cls, path: Path) -> Maze:
        """Read a map with the top row first: `#` is an obstacle, and `G` part of the goal."""
        rows = path.read_text(encoding="utf-8").split()[::-1]

        def marked(mark: str) -> frozenset[Place]:
            return frozenset((x, y) for y, row in enumerate(rows) for x, found in enumerate(row) if found == mark)

        return cls(len(rows), marked("#"), marked("G"))

    def is_free(self, x: int, y: int) -> bool:
        return 0 <= x < self.size and 0 <= y < self.size and (x, y) not in self.obstacles

    def free_places(self) -> list[Place]:
        return [(x, y) for x in range(self.size) for y in range(self.size) if self.is_free(x, y)]

    def state(self, x: int, y: int) -> dict[str, int]:
        """The features of an agent at that place."""
        blocked = {f"blocked_{move}": int(not self.is_free(x + dx, y + dy)) for move, (dx, dy) in MOVES.items()}
        return {"x": x, "y": y, **blocked}

    def to_dict(self) -> dict[str, Any]:
        places = {name: [list(place) for place in sorted(getattr(self, name))] for name in ("obstacles", "goal")}
        return {"size": self.size, **places}
