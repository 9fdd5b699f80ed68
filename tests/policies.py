"""Small discrete policies, what their trees must say by brute force, and synthetic responses to the study."""

import csv
from itertools import product
from pathlib import Path

import numpy as np

from surefoot_models.study.design import CONDITIONS, ENDINGS, KINDS
from surefoot_models.study.responses import COLUMNS
from tests.classifiers import CLASSES, make_model, random_case, scores_of

STUDY_POLICIES = Path(__file__).parent / "models/study/policies.json"

MIXED = [
    {"name": "count", "type": "integer", "range": [0, 6], "codes": [-3, -2, 9], "offset": 3, "scale": 4},
    {"name": "colour", "type": "category", "values": ["red", "green", "blue"], "encoding": "one_hot"},
    {"name": "grade", "type": "ordinal", "values": ["low", "middle", "high"], "encoding": "index"},
]
MIXED_POINTS = [
    {"count": count, "colour": colour, "grade": grade}
    for count, colour, grade in product([-3, -2, *range(7), 9], MIXED[1]["values"], MIXED[2]["values"])
]
MIXED_RULES = {
    "rule": [
        {"when": "count < 0 and colour != 'red'", "then": "no"},
        {"when": "count != 4 and grade >= 'middle'", "then": "yes"},
        {"when": "2 <= count <= 5", "then": "no"},
        {"then": "yes"},
    ]
}


def mixed_rule(point):
    if point["count"] < 0 and point["colour"] != "red":
        return "no"
    if point["count"] != 4 and point["grade"] != "low":
        return "yes"
    return "no" if 2 <= point["count"] <= 5 else "yes"


def mixed_model(path, seed, outputs=2):
    """A model over `MIXED`, and onnxruntime's class for each of `MIXED_POINTS`."""
    model = make_model(path, random_case(seed, (5, 8, outputs))[0], MIXED)
    inputs = [
        [(count - 3) / 4, *(colour == one for one in MIXED[1]["values"]), MIXED[2]["values"].index(grade)]
        for count, colour, grade in map(dict.values, MIXED_POINTS)
    ]
    scores = scores_of(path, inputs)
    return model, [CLASSES[index] for index in (scores.argmax(axis=1) if outputs > 1 else np.int64(scores[:, 0] > 0))]


def covers(leaf, point):
    """Reads a leaf's JSON as the docs define it."""
    return all(
        value in leaf["values"].get(name, ())
        or (name in leaf["box"] and leaf["box"][name][0] <= value <= leaf["box"][name][1])
        for name, value in point.items()
    )


def leaf_of(tree, point):
    """Follows the JSON of a tree's questions."""
    node = tree["root"]
    while "leaf" not in node:
        value = point[node["feature"]]
        node = node[
            "true" if (value in node["values"] if "values" in node else value <= node["threshold"]) else "false"
        ]
    return tree["leaves"][node["leaf"]]


def synthetic_rows(number, seconds=None, correct=None, difficulty=None, preference="complete", practice=("up",)):
    """One made-up participant. The arrays are indexed by condition and kind; `practice` are the tries at question 1."""
    rng = np.random.default_rng(number)
    seconds = rng.uniform(5, 20, (4, 2)).round(3) + np.array([0, 4]) if seconds is None else seconds
    correct = rng.random((4, 2)) < 0.8 if correct is None else correct
    difficulty = rng.integers(1, 6, (4, 2)) if difficulty is None else difficulty
    right = {"expected": "up", "answer": "up", "attempt": 1}
    rows = [
        right | {"phase": "practice", "position": 1, "attempt": attempt, "answer": answer}
        for attempt, answer in enumerate(practice, 1)
    ]
    rows += [right | {"phase": "practice", "position": position} for position in (2, 3)]
    rows += [right | {"phase": "contrast", "position": position} for position in range(1, 6)]
    for (row, sizes), (column, kind) in product(enumerate(CONDITIONS), enumerate(KINDS)):
        rows.append(
            {"phase": "question", "explanation": kind, "complete_size": sizes[0], "contrastive_size": sizes[1]}
            | {"ends_in": ENDINGS[(number + row + column) % 2], "milliseconds": round(1000 * seconds[row][column])}
            | {"expected": "up", "answer": "up" if correct[row][column] else "left"}
            | {"difficulty": difficulty[row][column]}
        )
    rows += [
        {"phase": "memory", "expected": "contrast", "answer": "contrast"},
        {"phase": "preference", "answer": preference},
    ]
    return [{"version": 1, "participant": f"synthetic-{number}"} | row for row in rows]


def write_rows(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path
