"""Checks of tree ensembles against Veritas and the textbook MILP; and, with --scale, the load of a very large one."""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from benchmarks import tree_verifiers
from benchmarks.cases import Case, Suite
from benchmarks.common import (
    Target,
    hardware,
    heloc_folder,
    out_folder,
    peak_megabytes,
    read_csv,
    shared_folder,
    use_one_core,
)
from benchmarks.ensembles import ensemble, split
from surefoot import Model
from surefoot.claims.noise import noise_box
from surefoot.features.file import read_features

MODELS = ("xgb_small", "lgbm_medium", "catboost", "forest", "xgb_large")
FACTORS = (0.7, 0.9, 0.99, 1.01)
"""A query's δ is one of these times its point's radius."""
WANTED = {"lgbm_medium": (1, 2), "catboost": (2, 5), "forest": (2, 5), "xgb_large": (2, 5)}
"""How many times the median and the total must be below the better yardstick's."""


def known_suite(name: str, rows: int) -> Suite:
    folder, features = shared_folder() / "cases" / "trees", heloc_folder() / "features.toml"
    names, table = read_features(features).names, read_csv(folder / f"check_{name}.csv")[:rows]
    cases = [
        Case(row["id"], {key: int(row[key]) for key in names}, float(row["delta"]), row["expected"]) for row in table
    ]
    return Suite(name, folder / f"{name}.onnx", features, cases)


def fresh_suite(name: str, rows: int, seed: int) -> Suite:
    """A model trained from the seed, and approved people that it has not seen, near their own radius."""
    path, features = ensemble(name, seed), heloc_folder() / "features.toml"
    model, names, cases = Model.load(path, features), read_features(features).names, list[Case]()
    for number, person in enumerate(split(seed)[2].astype(int).tolist()):
        point = dict(zip(names, person, strict=True))
        if len(cases) < rows and model.decide(point) == "Good" and (radius := model.radius(point, timeout=5).refuted):
            cases.append(Case(str(number), point, float(f"{radius * FACTORS[len(cases) % len(FACTORS)]:.6g}")))
    return Suite(name, path, features, cases)


def _spent(function: Callable[[], str]) -> tuple[str, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def compare(suite: Suite, limit: float, peers: list[str]) -> list[Target]:
    model = Model.load(suite.network, suite.features)
    others = {name: getattr(tree_verifiers, name)(model) for name in peers}

    def ours(case: Case, certificate: bool) -> str:
        result = model.check(case.point, case.delta, timeout=limit, certificate=certificate)
        return "unknown" if certificate and not result.certificate else result.verdict

    runs: dict[str, list[tuple[str, float]]] = {name: [] for name in ("surefoot", "certified", *peers)}
    for case in [Case("warm", suite.cases[0].point, suite.cases[0].delta / 2), *suite.cases]:
        box = noise_box(model.classifier, case.point, case.delta)
        calls = {"surefoot": partial(ours, case, False), "certified": partial(ours, case, True)}
        for name, call in (
            calls | {name: partial(one, box.lower, box.upper, limit) for name, one in others.items()}
        ).items():
            runs[name].append(_spent(call))
    figures = {}
    for name, (_, *run) in runs.items():
        seconds = [min(spent, limit) for _, spent in run]
        figures[name] = median, total = np.median(seconds), sum(seconds)
        decided = sum(verdict != "unknown" for verdict, _ in run)
        print(
            f"{suite.name:12}{name:10} decided {decided}, median {median * 1e3:6.2f} ms, total {total:7.3f} s",
            flush=True,
        )
    answers = [{case.expected, *(run[at][0] for run in runs.values())} for at, case in enumerate(suite.cases, 1)]
    open_ = sum(verdict == "unknown" for verdict, _ in runs["certified"][1:])
    targets = [
        Target(f"{suite.name}, contradictions", sum({"robust", "not_robust"} <= each for each in answers), 0, True),
        Target(f"{suite.name}, without a certificate", open_, 0, at_most=True),
    ]
    for at, wanted in enumerate(WANTED.get(suite.name, ()) if peers else ()):
        ratio = min(figures[name][at] for name in peers) / figures["surefoot"][at]
        targets.append(Target(f"{suite.name}, {('median', 'total')[at]}, times less", ratio, wanted))
    return targets


def full_trees(count: int, depth: int, inputs: int = 23) -> Path:
    """Complete random trees on [0, 1], whose cuts are among 255 for each input, as a histogram would have them."""
    rng, size = np.random.default_rng(0), 2 ** (depth + 1) - 1
    trees, ids = np.divmod(np.arange(count * size), size)
    leaf = ids >= size // 2
    lists = {
        "nodes_treeids": trees,
        "nodes_nodeids": ids,
        "nodes_featureids": rng.integers(0, inputs, len(ids)),
        "nodes_values": rng.integers(1, 256, len(ids)) / 256,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LT"),
        "nodes_truenodeids": (2 * ids + 1) * ~leaf,
        "nodes_falsenodeids": (2 * ids + 2) * ~leaf,
        "class_treeids": trees[leaf],
        "class_nodeids": ids[leaf],
        "class_ids": 0 * ids[leaf],
        "class_weights": rng.normal(0, count**-0.5, leaf.sum()),
    }
    given: dict[str, Any] = {name: each.tolist() for name, each in lists.items()} | {"classlabels_int64s": [0, 1]}
    node = helper.make_node(
        "TreeEnsembleClassifier", ["x"], ["label", "p"], domain="ai.onnx.ml", post_transform="LOGISTIC", **given
    )
    outputs = list(map(helper.make_empty_tensor_value_info, node.output))
    graph = helper.make_graph([node], "trees", [helper.make_tensor_value_info("x", 1, [None, inputs])], outputs)
    path = out_folder() / f"trees-{count}.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 3)], ir_version=10), path)
    return path


def load_and_check(path: Path) -> tuple[float, float, list[str], float]:
    """Seconds to load and to check eight points with certificates, the verdicts, and the peak megabytes."""
    Model.load("heloc")
    start, model, loaded = time.process_time(), Model.load(path), time.process_time()
    results = [model.check(point, 0.002, certificate=True) for point in np.random.default_rng(1).random((8, 23))]
    return loaded - start, sum(each.seconds for each in results), [each.verdict for each in results], peak_megabytes()


def scale() -> list[Target]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        small, large = (pool.apply(load_and_check, [pool.apply(full_trees, (count, 8))]) for count in (200, 2000))
    print("200 trees:", small, "\n2,000 trees:", large)
    return [
        Target("2,000 trees of depth 8, peak MB", large[3], 1000, at_most=True),
        Target("2,000 trees of depth 8, unknown", large[2].count("unknown"), 0, at_most=True),
        Target("ten times the trees, times as long to load", large[0] / small[0], 12, at_most=True),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--peers", nargs="*", choices=("veritas", "textbook"), default=["veritas", "textbook"])
    parser.add_argument("--rows", type=int, default=24)
    parser.add_argument("--limit", type=float, default=10.0, help="seconds for each query")
    parser.add_argument("--seed", type=int, help="train fresh models, and ask about fresh people")
    parser.add_argument("--scale", action="store_true")
    given = parser.parse_args()
    use_one_core()
    print(hardware())
    suite = known_suite if given.seed is None else partial(fresh_suite, seed=given.seed)
    suites = (suite(name, given.rows) for name in given.models)
    targets = scale() if given.scale else [one for each in suites for one in compare(each, given.limit, given.peers)]
    print(*targets, sep="\n")
    raise SystemExit(any("contradictions" in target.name and not target.met for target in targets))


if __name__ == "__main__":
    main()
