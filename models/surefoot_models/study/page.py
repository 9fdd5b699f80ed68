"""Writes the experiment as one page that needs no server and loads nothing."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader

from surefoot.claims.cell import as_states
from surefoot.explain.policy.drawing import tree_svg
from surefoot.explain.policy.fit import Fitter
from surefoot_models.maze.grid import ACTIONS, Maze, Place
from surefoot_models.study.design import CONTRAST_QUESTIONS, PRACTICE_QUESTIONS, PRACTICE_TRIES, VERSION
from surefoot_models.study.materials import Materials
from surefoot_models.study.policies import Clause, Policy, Threshold, contrast_move
from surefoot_models.study.responses import COLUMNS
from surefoot_models.study.sampler import Item, place_features

_C1, _C2, _C3 = (Clause(t, "and", t) for t in (Threshold("x", "<", 8), Threshold("y", "<", 14), Threshold("y", "<", 5)))
_PRACTICE = Policy((_C1, _C2, _C3), ("right", "down", "up", "left"))
_drawn = partial(tree_svg, title="The robot's decision tree", verdicts=False)


def study_page(materials: Materials) -> str:
    maze, rng = materials.maze, np.random.default_rng(materials.seed)
    places = maze.free_places()
    states = as_states(dict(zip("xy", zip(*places, strict=True), strict=True)))
    practice_moves = _PRACTICE.moves(states)
    practice_tree = Fitter(place_features(maze), states).fit(practice_moves, ACTIONS)
    practice = {place: ACTIONS[move] for place, move in zip(places, practice_moves, strict=True)}
    contrast = {(x, y): contrast_move(y, maze.size) for x, y in places}
    data = {
        "version": VERSION,
        "columns": COLUMNS,
        "actions": ACTIONS,
        "maze": maze.to_dict(),
        "tries": PRACTICE_TRIES,
        "practiceTree": _drawn(practice_tree),
        "practice": _warm_ups(maze, practice, PRACTICE_QUESTIONS, rng),
        "contrast": _warm_ups(maze, contrast, CONTRAST_QUESTIONS, rng),
        "items": [_item(number, item) for number, item in enumerate(materials.items, 1)],
    }
    templates = Environment(loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True)
    return templates.get_template("study.html").render(data=data, middle=maze.size // 2, last=maze.size - 1)


def _warm_ups(maze: Maze, moves: dict[Place, str], count: int, rng: np.random.Generator) -> list[dict[str, Any]]:
    """Questions that go through a policy's moves in turn. In the last, the move is blocked."""
    questions = []
    distinct = list(dict.fromkeys(moves.values()))
    actions = {place: "stay" if maze.state(*place)[f"blocked_{move}"] else move for place, move in moves.items()}
    for answer in [*(distinct[index % len(distinct)] for index in range(count - 1)), "stay"]:
        places = [place for place, action in actions.items() if action == answer]
        x, y = places[rng.integers(len(places))]
        del actions[x, y]
        questions.append({"x": x, "y": y, "expected": answer})
    return questions


def _item(number: int, item: Item) -> dict[str, Any]:
    question = item.question
    names = ("policy", "complete_size", "contrastive_size", "ends_in", "x", "y", "expected")
    row = dict(zip(names, (number, *question.sizes, question.ends_in, *question.place, item.answer), strict=True))
    return row | {"trees": {kind: _drawn(tree) for kind, tree in item.trees.items()}}
