"""The three credit experiments of Leofante and Lomuscio (AAMAS 2023) on HELOC, beside Surefoot's own plans.

python -m benchmarks.credit [--people 60]

1. The share of CEM's pertinent negatives and pertinent positives that is robust, against δ.
2. The radii of plain counterfactuals: the cheapest changes that flip the decision, with every feature free to move.
3. The same under the action rules of the feature file.

The plots and their figures go to benchmarks/out/credit.png and credit.json.
"""

import argparse
import json
import statistics
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from threadpoolctl import threadpool_limits

from benchmarks.common import heloc_folder, out_folder, shared_folder
from surefoot import Model
from surefoot.inputs.tables import read_rows

DELTA = 0.02
"""Surefoot's plans are made for this noise."""

DELTAS = [10 ** (step / 25) for step in range(-125, -7)]
TOLERANCE = 1e-5
TIMEOUT = 30


@dataclass(frozen=True)
class Series:
    """One source's explanations. `radii` are the proved and refuted ends, for those that were found among `rows`."""

    name: str
    rows: int
    radii: list[tuple[float | None, float | None]]
    robust: int
    sound: int
    costs: list[float]

    def shares(self, delta: float) -> tuple[float, float]:
        """The share that is proved robust at δ, and the share that is not refuted."""
        proved = sum(low is not None and low >= delta for low, _ in self.radii)
        return proved / self.rows, sum(high is None or high > delta for _, high in self.radii) / self.rows

    def __str__(self) -> str:
        radius = statistics.median(low or 0.0 for low, _ in self.radii)
        counts = f"{self.rows:4} {len(self.radii):5} {self.robust:6} {self.sound:5}"
        return f"{self.name:42} {counts} {radius:13.5f} {statistics.median(self.costs):11.3f}"


def audited(name: str, model: Model, explanations: Any, **settings: Any) -> Series:
    """Every source is judged by the same audit, under the action rules."""
    with TemporaryDirectory() as out:
        result = model.audit(explanations, _applicants(), delta=DELTA, out=out, tolerance=TOLERANCE, **settings)
        found = [row for row in result.rows() if row["radius"]]
    radii = [(row["radius"]["proved"], row["radius"]["refuted"]) for row in found]
    counts = result.summary["outcomes"]["robust"], result.summary["sound"]
    series = Series(name, result.summary["rows"], radii, *counts, [row["cost"] for row in found])
    print(series, flush=True)
    return series


def plans(model: Model, people: int, delta: float) -> list[dict[str, Any]]:
    rows = islice(read_rows(_applicants(), model.features), people)
    return [model.generate(row.point, delta, timeout=TIMEOUT).to_dict() | {"id": row.id} for row in rows]


def _applicants() -> Path:
    return shared_folder() / "data" / "explanations" / "applicants_medium.csv"


def experiments(people: int) -> dict[str, list[Series]]:
    ruled = Model.load(heloc_folder() / "medium.onnx", heloc_folder() / "features.toml")
    freed = tuple(replace(feature, change="any", max_change=None) for feature in ruled.features.features)
    free = Model.load(heloc_folder() / "medium.onnx", replace(ruled.features, features=freed))
    folder = _applicants().parent
    print(f"{'':42} rows found robust sound median radius median cost   (at δ = {DELTA})")
    own = audited(f"Surefoot at δ = {DELTA}, under the rules", ruled, plans(ruled, people, DELTA))
    return {
        "1. CEM": [
            audited("Pertinent negatives, κ = 0", ruled, folder / "cem_pn_medium.csv"),
            audited("Pertinent negatives, κ = 0.2", ruled, folder / "cem_pn_medium_kappa02.csv"),
            audited("Pertinent positives (all one point)", ruled, folder / "cem_pp_medium.csv", kind="semifactual"),
            own,
        ],
        "2. Plain counterfactuals": [
            audited("Plain, free to move", ruled, plans(free, people, 0.0)),
            audited("DiCE, random", ruled, folder / "dice_random.csv"),
            audited("DiCE, genetic", ruled, folder / "dice_genetic.csv"),
            audited(f"Surefoot at δ = {DELTA}, free to move", ruled, plans(free, people, DELTA)),
        ],
        "3. Under action rules": [audited("Plain, under the rules", ruled, plans(ruled, people, 0.0)), own],
    }


def plot(results: dict[str, list[Series]]) -> Figure:
    figure = Figure((15, 8.5), layout="constrained")
    for (curves, costs), (title, group) in zip(figure.subplots(2, 3).T, results.items(), strict=True):
        for place, series in enumerate(group):
            _draw(curves, costs, series, "black" if series.name.startswith("Surefoot") else f"C{place}")
        curves.set(title=title, xscale="log", xlabel="noise δ", ylabel="share robust (band: unknown)")
        curves.axvline(DELTA, color="grey", linestyle="--", linewidth=1)
        curves.yaxis.set_major_formatter(PercentFormatter(1))
        curves.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False, fontsize=8.5)
        costs.set(xscale="log", yscale="log", xlabel="cost", ylabel=f"radius proved (at least {TOLERANCE:g} is shown)")
        costs.axhline(DELTA, color="grey", linestyle="--", linewidth=1)
    return figure


def _draw(curves: Axes, costs: Axes, series: Series, colour: str) -> None:
    proved, possible = zip(*map(series.shares, DELTAS), strict=True)
    curves.plot(DELTAS, proved, color=colour, label=series.name)
    curves.fill_between(DELTAS, proved, possible, color=colour, alpha=0.2, linewidth=0)
    costs.scatter(series.costs, [max(low or 0.0, TOLERANCE) for low, _ in series.radii], s=14, color=colour, alpha=0.7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--people", type=int, default=60, help="applicants to make plans for")
    people = parser.parse_args().people
    threadpool_limits(1)
    results = experiments(people)
    figures = {title: list(map(asdict, group)) for title, group in results.items()}
    (out_folder() / "credit.json").write_text(json.dumps(figures))
    plot(results).savefig(out_folder() / "credit.png", dpi=110)
    print(f"The plots: {out_folder() / 'credit.png'}")


if __name__ == "__main__":
    main()
