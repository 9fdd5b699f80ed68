"""Everyone at once: frames and batches against a plain loop, and a portfolio against its bare plans.

python -m benchmarks.book [--rows 2000] [--refused 1000] [--seed 0] [--only PART]...

The people are FICO's, in a seeded order, and the model is medium.onnx. Work in one process is measured in CPU time.
Workers and the server are measured by the clock, which needs two idle cores.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.cases import refused_people
from benchmarks.common import Target, cpu_timed, hardware, heloc_folder, shared_folder, timed
from benchmarks.server import serving
from surefoot import Model

DELTA = 0.02
MEASURED = """
import atexit, time
from benchmarks.common import peak_megabytes
from surefoot_service.cli import main
atexit.register(lambda: print(time.process_time(), peak_megabytes()))
main()
"""
FILES = "medium.onnx", "features.toml"


def cpu_seconds(work: Callable[[], object]) -> float:
    return cpu_timed(work)[1]


def frames(model: Model, people: pd.DataFrame, folder: Path) -> list[Target]:
    """Checks are the quickest job, so they show any overhead most."""
    points = people.to_dict("records")

    def loop() -> object:
        return [model.check(point, DELTA) for point in points]

    model.radius(people[:2])
    turns = [(cpu_seconds(loop), cpu_seconds(lambda: model.check(people, DELTA, progress=False))) for _ in range(3)]
    with serving(folder, "--workers", "1") as server:
        files = {
            field: (heloc_folder() / name).read_bytes() for field, name in zip(("onnx", "features"), FILES, strict=True)
        }
        body = {"job": "check", "model": server.client.post("/v1/models", files=files).json()["id"], "delta": DELTA}
        server.client.post("/v1/batch", json=body | {"points": points[:2]}).raise_for_status()
        batch = [
            (
                timed(loop)[1],
                timed(lambda: server.client.post("/v1/batch", json=body | {"points": points}).raise_for_status())[1],
            )
            for _ in range(3)
        ]
    return [
        Target(
            f"{name} against a loop",
            min(turn[1] for turn in times) / min(turn[0] for turn in times),
            most,
            at_most=True,
        )
        for name, times, most in (("a frame", turns, 1.15), ("/v1/batch", batch, 1.3))
    ]


def workers(model: Model, people: pd.DataFrame, folder: Path) -> list[Target]:
    """On radii, each held to a fifth of a second, with the start of the workers included."""
    one, two = (timed(partial(model.radius, people, timeout=0.2, workers=count, progress=False))[1] for count in (1, 2))
    return [Target("two workers against one", one / two, 1.7)]


def portfolio(model: Model, refused: pd.DataFrame, folder: Path) -> list[Target]:
    """The curve is of one person in 40, as it is by default for 10,000."""
    model.generate(refused[:2], DELTA)
    bare = cpu_seconds(lambda: model.generate(refused, DELTA, timeout=10, progress=False))
    asked = {"timeout": 10, "sample": len(refused) // 40, "by": "ExternalRiskEstimate", "progress": False}
    whole = cpu_seconds(lambda: model.portfolio(refused, DELTA, out=folder / "portfolio", **asked))  # type: ignore[arg-type]
    print(f"{len(refused):,} refused people: bare plans {bare:.1f} s, the portfolio {whole:.1f} s")
    return [Target("a portfolio against its bare plans", whole / bare, 4, at_most=True)]


def scaling(model: Model, people: pd.DataFrame, folder: Path) -> list[Target]:
    """A comparison without δ: its rows are the quickest, and its totals hold the most in memory."""
    used = []
    for times in (1, 10):
        pd.concat([people] * times).to_csv(table := folder / f"{times}.csv", index=False)
        old, features, new = (heloc_folder() / name for name in (*FILES, "medium_retrained.onnx"))
        command = [sys.executable, "-c", MEASURED, "compare", old, new, table, "--features", features]
        printed = subprocess.check_output([*map(str, command), "--out", str(folder / f"{times}")], text=True)
        seconds, peak = map(float, printed.split()[-2:])
        used.append((seconds, peak))
        print(f"{len(people) * times:,} rows: {seconds:.1f} s, {peak:.0f} MB")
    return [
        Target(f"{name} for ten times the rows", large / small, most, at_most=True)
        for name, small, large, most in zip(("time", "memory"), used[0], used[1], (11, 1.3), strict=True)
    ]


def main() -> None:
    parts = {part.__name__: part for part in (scaling, frames, workers, portfolio)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--refused", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="draws the people")
    parser.add_argument("--only", choices=list(parts), action="append")
    asked = parser.parse_args()
    print(hardware())
    model = Model.load(*(heloc_folder() / name for name in FILES))
    people = pd.read_csv(shared_folder() / "data/heloc/heloc.csv").query("ExternalRiskEstimate != -9")
    people = people[list(model.features.names)].sample(frac=1, random_state=asked.seed)
    refused = refused_people(model, asked.refused, asked.seed)
    targets = []
    for name in asked.only or parts:
        with TemporaryDirectory() as folder:
            found = parts[name](model, refused if name == "portfolio" else people[: asked.rows], Path(folder))
        print(*found, sep="\n", flush=True)
        targets += found
    sys.exit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
