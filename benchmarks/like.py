"""Plans among real people: how many get one, how long it takes, and cost and distance beside DiCE's and treecf's.

python -m benchmarks.like [--data heloc] [--kind network] [--people 20] [--delta 0.02]

The people are refused, and are in neither the training data nor the reference table. Every tool's plan is measured by
the draft's costs and Surefoot's distance. DiCE (`dice-ml`) and treecf are skipped unless installed. They get the
draft's ranges and fixed features, treecf its directions too, and neither its rules nor the noise.
"""

import argparse
import contextlib
import io
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import Target
from benchmarks.lenders import DATA, KINDS, drafted, save, table, train
from surefoot import Model
from surefoot.features.actions import cost
from surefoot.features.feature import Feature, Point
from surefoot.inputs.people import peers_of, with_people

HELD_OUT = 200
Tool = Callable[[Point], Point | None]


def movable(feature: Feature) -> bool:
    return feature.change != "none" or bool(feature.with_time)


def dice(model: Model, pipeline: Any, people: pd.DataFrame, labels: pd.Series) -> Tool:
    import dice_ml

    numbers, names = list(people.select_dtypes("number")), model.features.names
    plain = people.astype({name: object for name in people if name not in numbers})
    data = dice_ml.Data(
        dataframe=plain.assign(y=1 * (labels == model.features.favourable)),
        continuous_features=numbers,
        outcome_name="y",
    )
    explainer = dice_ml.Dice(data, dice_ml.Model(pipeline, backend="sklearn"), method="random")
    free = [one for one in model.features.features if movable(one)]
    ranges = {one.name: list(one.plan_range or one.range or ()) for one in free if one.is_number}
    asked = {"features_to_vary": [one.name for one in free], "permitted_range": ranges, "random_seed": 0}
    asked |= {
        "desired_class": model.classes.index(model.features.favourable or ""),
        "posthoc_sparsity_algorithm": "binary",
    }

    def plan(person: Point) -> Point | None:
        row = pd.DataFrame([person]).astype(plain.dtypes)[list(people)]
        try:
            found = explainer.generate_counterfactuals(row, 1, **asked).cf_examples_list[0].final_cfs_df
        except dice_ml.explainer_interfaces.explainer_base.UserConfigValidationException:  # It found none.
            return None
        return model.classifier.read({name: found[name].iloc[0] for name in names})[1]

    return plan


def treecf(model: Model, pipeline: Any, people: pd.DataFrame, labels: pd.Series) -> Tool:
    import treecf as tool

    columns = [one for one in model.features.features if one.is_number]
    columns += [one for one in model.features.features if not one.is_number for _ in set(people[one.name])]
    names, limits = [f"f{at}" for at in range(len(columns))], list[Any]()
    for name, one in zip(names, columns, strict=True):
        way = (
            {"up": "increase", "down": "decrease"}.get("up" if one.with_time else one.change) if one.is_number else None
        )
        limits += [tool.Monotone(name, way)] if way else [] if movable(one) else [tool.Freeze(name)]
    groups = {
        one.name: [at for at, other in enumerate(columns) if other is one] for one in columns if not one.is_number
    }
    limits += [tool.OneHot(tuple(names[at] for at in group)) for group in groups.values()]
    scales = np.array([(1 if one.is_number else 2) / one.unit_cost for one in columns])

    def plan(person: Point) -> Point | None:
        start = pipeline[0].transform(pd.DataFrame([person]))[0].astype(float)
        own = [
            tool.Freeze(name) if one.holds_code(at) else tool.Range(name, min(at, ends[0]), max(at, ends[1]))
            for name, one, at in zip(names, columns, start, strict=True)
            if (ends := one.plan_range or one.range)
        ]
        whole: Any = {name: "integer" for name, one in zip(names, columns, strict=True) if one.type != "real"}
        explainer = tool.Explainer(pipeline[-1], constraints=limits + own, normalizers=scales, value_policy=whole)
        found: Any = explainer.explain(start, tool.Target.probability(op=">=", value=0.5001), seed=0, time_budget_s=2)
        if isinstance(found, tool.Infeasible):
            return None
        words = {name: sorted(set(people[name]))[found.x_cf[group].argmax()] for name, group in groups.items()}
        return model.classifier.read(dict(zip((one.name for one in columns), found.x_cf, strict=True)) | words)[1]

    return plan


def timed_plans(tool: Tool, people: list[Point]) -> tuple[list[Point | None], np.ndarray]:
    plans, seconds = [], []
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        for person in [people[0], *people]:  # The first call loads.
            start = time.process_time()
            plans.append(tool(person))
            seconds.append(time.process_time() - start)
    return plans[1:], np.array(seconds[1:])


def compare(name: str, kind: str, folder: Path, options: argparse.Namespace) -> list[Target]:
    everyone, labels = table(name)
    known, labels = everyone[HELD_OUT:], labels[HELD_OUT:]
    pipeline = train(kind, known, labels)
    model = drafted(name, save(pipeline, known, folder / "model.onnx"), everyone)
    held = [model.classifier.read(row)[1] for row in everyone[:HELD_OUT].to_dict("records")]
    refused = [one for one in held if model.decide(one) != DATA[name][2]][options.skip :][: options.people]
    known.to_csv(like := folder / "like.csv", index=False)
    known[: len(known) // 10].to_csv(tenth := folder / "tenth.csv", index=False)

    def ours(**asked: Any) -> Tool:
        return lambda person: model.generate(person, options.delta, timeout=options.timeout, **asked).point

    tools = {"plain": ours(), "like": ours(like=like), "like, a tenth": ours(like=tenth)}
    tools |= {"DiCE": dice(model, pipeline, known, labels)} if find_spec("dice_ml") else {}
    tools |= {"treecf": treecf(model, pipeline, known, labels)} if kind == "trees" and find_spec("treecf") else {}
    peers = peers_of(with_people(model.classifier, like), model.classifier.class_index(DATA[name][2]))
    runs, outside = {tool: timed_plans(plan, refused) for tool, plan in tools.items()}, {}
    print(f"{name}, {kind}: {len(refused)} people, R = {peers.usual_distance:.2f}")
    for tool, (plans, seconds) in runs.items():
        pairs = [(person, plan) for person, plan in zip(refused, plans, strict=True) if plan]
        distances = np.array([peers.distance(plan) for _, plan in pairs])
        robust = sum(model.check(plan, options.delta, timeout=options.timeout).verdict == "robust" for _, plan in pairs)
        outside[tool] = int(np.sum(distances > peers.usual_distance * (1 + 1e-9)))
        middle = np.median([cost(model.features, *pair) for pair in pairs]), np.median(distances), np.median(seconds)
        print(f"  {tool:14} found {len(pairs):3}, robust {robust:3}, within R {len(pairs) - outside[tool]:3}; ", end="")
        print("median cost {:.3f}, distance {:.2f}, {:.3f} s".format(*middle), flush=True)
    plain, near, few = (runs[tool] for tool in list(tools)[:3])
    had = np.array([plan is not None for plan in plain[0]])
    return [
        Target(f"{name}, {kind}: plans beyond the bound", outside["like"], 0, at_most=True),
        Target(
            f"{name}, {kind}: share who still get a plan", np.array([bool(one) for one in near[0]])[had].mean(), 0.85
        ),
        Target(
            f"{name}, {kind}: time against a plain plan", np.median(near[1]) / np.median(plain[1]), 10, at_most=True
        ),
        Target(f"{name}, {kind}: time at ten times the rows", np.median(near[1]) / np.median(few[1]), 3, at_most=True),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", action="append", choices=list(DATA))
    parser.add_argument("--kind", action="append", choices=KINDS)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--skip", type=int, default=10, help="refused people to pass over: the search was tuned on ten")
    parser.add_argument("--delta", type=float, default=0.02)
    parser.add_argument("--timeout", type=float, default=10)
    options, targets = parser.parse_args(), []
    for name, kind in product(options.data or DATA, options.kind or KINDS):
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            targets += compare(name, kind, Path(folder), options)
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
