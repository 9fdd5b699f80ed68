"""Checks on (64, 32) networks that differ in their activation; and checks and plans on the models that lenders deploy.

python -m benchmarks.curves [--people N] [--deployed NAME ...]
"""

import argparse
import statistics
import time
import warnings
from pathlib import Path

import onnx
import pandas as pd
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import SIZES, Target, out_folder, shared_folder, use_one_core
from benchmarks.lenders import table
from surefoot import Model
from surefoot.claims.load import read_model
from surefoot.features.file import parse_features
from surefoot.inputs.draft import draft_features

DELTA, TIMEOUT, SLOWEST = 0.01, 10.0, 10.0


def drafted(path: Path, data: Path) -> Model:
    return Model.load(path, parse_features(draft_features(read_model(path), data).text))


def network(operator: str, people: pd.DataFrame, labels: pd.Series) -> Path:
    """scikit-learn has no GELU, so that network has the weights of the ReLU one."""
    learner = MLPClassifier(SIZES["medium"], "tanh" if operator == "Tanh" else "relu", max_iter=30, random_state=5)
    with warnings.catch_warnings(action="ignore"):
        pipeline = make_pipeline(StandardScaler(), learner).fit(people.to_numpy("float32"), labels)
    model = to_onnx(pipeline, people.to_numpy("float32")[:1], target_opset=20)
    for node in model.graph.node:
        node.op_type = operator if node.op_type == "Relu" else node.op_type
    next(each for each in model.opset_import if not each.domain).version = 20
    onnx.save(model, path := out_folder() / f"curves-{operator}.onnx")
    return path


def activations(count: int) -> list[Target]:
    people, labels = table("heloc")
    people.to_csv(data := out_folder() / "curves.csv", index=False)
    medians = {}
    for operator in ("Relu", "Tanh", "Gelu"):
        model, seconds, unknown = drafted(network(operator, people[count:], labels[count:]), data), [], 0
        for person in people[:count].to_dict("records"):
            target, start = model.decide(person), time.process_time()
            unknown += model.check(person, DELTA, target=target, timeout=TIMEOUT).verdict == "unknown"
            seconds.append(time.process_time() - start)
        medians[operator] = statistics.median(seconds)
        print(f"{operator}: median {1e3 * medians[operator]:.2f} ms, {unknown} of {count} unknown")
    return [Target(f"{name} / Relu", medians[name] / medians["Relu"], SLOWEST, True) for name in ("Tanh", "Gelu")]


def deployed(name: str, count: int) -> list[Target]:
    """Only answers with a certificate count, since a job gives none that the checker has not accepted."""
    [path] = shared_folder().glob(f"data/*/{name}.onnx")
    model = drafted(path, data := path.with_suffix(".inputs.csv"))
    people, goal = pd.read_csv(data).to_dict("records"), model.classes[-1]
    checks = [model.check(one, DELTA, target=model.decide(one), timeout=TIMEOUT, certificate=True) for one in people]
    refused = [one for one in people if model.decide(one) != goal][:count]
    plans = [model.generate(one, DELTA, target=goal, timeout=TIMEOUT, certificate=True) for one in refused]
    decided, found = (
        sum(each.certificate is not None for each in results)
        for results in (checks, [plan for plan in plans if plan.status == "found"])
    )
    none = sum(plan.status == "none_exists" for plan in plans)
    print(f"{name}: {decided} of {len(checks)} checks; {found} of {len(plans)} plans, and {none} have none", flush=True)
    shares = ("checks decided", decided / len(checks), 0.95), ("plans found", found / max(len(plans), 1), 5 / 6)
    return [Target(f"{name}: {what}", share, wanted) for what, share, wanted in shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, help="for a network (100); or the refused of a deployed model (6)")
    parser.add_argument("--deployed", nargs="+", default=[], help="classifiers under data/, by name")
    given = parser.parse_args()
    use_one_core()
    targets = [target for name in given.deployed for target in deployed(name, given.people or 6)]
    targets = targets or activations(given.people or 100)
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
