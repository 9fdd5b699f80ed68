"""How many plans a retrained model still approves, and the cheapest setting at which 95% survive.

python -m benchmarks.retraining [--kind network] [--people 20] [--retrainings 8]

Each retraining has a new seed and a bootstrap sample of HELOC. The setting is chosen on one set of people and
retrainings, and measured again, beside the recipe, on fresh ones. The search sees neither set:
`also` has retrainings of its own.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import Target, heloc_folder
from benchmarks.lenders import KINDS, save, table, train
from surefoot import Model

HELD_OUT = 400
WANTED = 0.95
RECIPE = {"delta": 0.02, "also": 3}
"""What the manual advises."""

SETTINGS: list[dict[str, Any]] = [
    *({"delta": delta} for delta in (0.0, 0.02, 0.05)),
    {"delta": 0.0, "drift": 0.03},
    *({"delta": delta, "also": 3} for delta in (0.01, 0.02)),
    {"delta": 0.01, "threshold": 0.6, "also": 3},
    *({"delta": 0.0, "threshold": threshold} for threshold in (0.6, 0.7, 0.75)),
    *({"delta": 0.0, "threshold": threshold, "also": 3} for threshold in (0.5, 0.6, 0.65, 0.7)),
]


def measure(
    paths: list[Path], setting: dict[str, Any], people: list[Any], later: list[Any]
) -> tuple[float, np.ndarray]:
    """The share of pairs of a plan and a later model that survive; and each person's cost, infinite without a plan."""
    asked, features = dict(setting), Model.load(paths[0], heloc_folder() / "features.toml").features
    features = replace(features, threshold=asked.pop("threshold", None))
    model, *also = (Model.load(path, features) for path in paths[: 1 + asked.pop("also", 0)])
    results = [model.generate(person, also=also, timeout=4, **asked) for person in people]
    plans = pd.DataFrame([result.point for result in results if result.point])
    survive = float(np.mean([one.predict(plans) == "Good" for one in later])) if len(plans) else 0.0
    unknown = sum(result.status == "unknown" for result in results)
    costs = np.array([np.inf if result.cost is None else result.cost for result in results])
    print(f"{setting!s:50} plans {len(plans):3}, unknown {unknown}, survive {survive:6.1%}, ", end="")
    print(f"median cost {np.median(costs):.2f}", flush=True)
    return survive, costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kind", choices=KINDS, default="network")
    parser.add_argument("--people", type=int, default=20, help="to choose on; three times as many confirm")
    parser.add_argument("--retrainings", type=int, default=8, help="in each of the two sets")
    options, (everyone, labels) = parser.parse_args(), table("heloc")
    known, labels, count = everyone[HELD_OUT:], labels[HELD_OUT:], options.retrainings
    samples = (np.random.default_rng(seed).integers(len(known), size=len(known)) for seed in range(3 + 2 * count))
    pipelines = [train(options.kind, known, labels)]
    pipelines += [train(options.kind, known.iloc[at], labels.iloc[at], seed) for seed, at in enumerate(samples, 1)]
    refused = everyone[:HELD_OUT][pipelines[0].predict(everyone[:HELD_OUT]) != "Good"].to_dict("records")
    with TemporaryDirectory() as folder:
        paths = [save(one, known, Path(folder, f"{at}.onnx")) for at, one in enumerate(pipelines[:4])]
        tried = [(*measure(paths, one, refused[: options.people], pipelines[4 : 4 + count]), one) for one in SETTINGS]
        best = min(tried, key=lambda row: (max(WANTED - row[0], 0), np.median(row[1]), np.isinf(row[1]).sum()))[2]
        print("On fresh people and retrainings:")
        fresh = refused[options.people : 4 * options.people], pipelines[4 + count :]
        measure(paths, SETTINGS[0], *fresh)
        measure(paths, best, *fresh)
        print(target := Target("the share that survives the recipe", measure(paths, RECIPE, *fresh)[0], WANTED))
    raise SystemExit(not target.met)


if __name__ == "__main__":
    main()
