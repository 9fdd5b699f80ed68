"""Photometric proofs on GTSRB test images, against a 101 × 101 grid in onnxruntime.

    python -m benchmarks.images [--images 50]

Times are CPU seconds on one core. The grid's counts only the calls to onnxruntime, and not making the pictures.
"""

import argparse
import csv
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from benchmarks.common import Target, hardware, out_folder, peak_megabytes, shared_folder, use_one_core
from surefoot import Model
from surefoot.engine.settings import TOO_THIN
from surefoot_models import locate

CONTRAST, BRIGHTNESS = (0.8, 1.2), (-0.1, 0.1)
ALPHAS, BETAS = np.linspace(*CONTRAST, 101), np.linspace(*BRIGHTNESS, 101)
TIMEOUT = 60


@dataclass(frozen=True)
class Row:
    """`false_proofs` counts the grid's flips that lie in a proved cell."""

    image: int
    outcome: str
    verdict_seconds: float
    with_map_seconds: float
    grid_seconds: float
    flips: int
    false_proofs: int


class Runtime:
    """The file in onnxruntime, with nothing of Surefoot's in between."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        self.seconds = 0.0

    def classes(self, pictures: NDArray) -> NDArray:
        (given,) = self.session.get_inputs()
        batch = np.ascontiguousarray(pictures.transpose(0, 3, 1, 2) if given.shape[1] == 3 else pictures, np.float32)
        start = time.process_time()
        (scores,) = self.session.run(None, {given.name: batch})
        self.seconds += time.process_time() - start
        return scores.argmax(axis=1)

    def grid(self, pixels: NDArray) -> NDArray:
        return np.array([self.classes(np.clip(alpha * pixels + BETAS[:, None, None, None], 0, 1)) for alpha in ALPHAS])


def measure(model: Model, runtime: Runtime, index: int, image: NDArray, label: int) -> Row:
    start = time.process_time()
    result = model.image(image, CONTRAST, BRIGHTNESS, timeout=TIMEOUT)
    with_map = verdict_only = time.process_time() - start
    if result.verdict != "robust":
        start = time.process_time()
        model.image(image, CONTRAST, BRIGHTNESS, timeout=TIMEOUT, map=False)
        verdict_only = time.process_time() - start
    runtime.seconds = 0.0
    flips = runtime.grid(image / 255) != label
    proved = np.zeros_like(flips)
    for cell in result.map or ():
        if cell["state"] == "proved":
            proved |= np.outer(_within(ALPHAS, cell["contrast"]), _within(BETAS, cell["brightness"]))
    outcome = "too thin" if result.reason == TOO_THIN else result.verdict
    return Row(index, outcome, verdict_only, with_map, runtime.seconds, int(flips.sum()), int((flips & proved).sum()))


def _within(values: NDArray, ends: list[float]) -> NDArray:
    return (ends[0] <= values) & (values <= ends[1])


def run(name: str, source: str | Path, count: int) -> list[Target]:
    with np.load(shared_folder() / "data" / "gtsrb" / "test.npz") as arrays:
        images, labels = arrays["images"], arrays["labels"]
    model, runtime = Model.load(source), Runtime(locate(source)[0])
    right = np.concatenate([runtime.classes(batch / 255) for batch in np.array_split(images, 15)]) == labels
    model.image(images[0])
    rows = [measure(model, runtime, int(at), images[at], labels[at]) for at in np.flatnonzero(right)[:count]]
    with (out_folder() / f"images-{name}.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(asdict(rows[0])))
        writer.writeheader()
        writer.writerows(map(asdict, rows))
    outcomes = Counter(row.outcome for row in rows)
    print(f"{name}: accuracy {right.mean():.1%}; {dict(outcomes)}")
    for column in ("verdict_seconds", "with_map_seconds", "grid_seconds"):
        times = [getattr(row, column) for row in rows]
        print(f"  {column}: median {median(times):.3f}, longest {max(times):.2f}")
    ratios = {
        "verdict": median(row.verdict_seconds / row.grid_seconds for row in rows),
        "verdict and map": median(row.with_map_seconds / row.grid_seconds for row in rows),
    }
    return [
        Target(f"{name}: images decided", outcomes["robust"] + outcomes["not_robust"], 0.96 * count),
        Target(f"{name}: flips in proved cells", sum(row.false_proofs for row in rows), 0, at_most=True),
        *(Target(f"{name}: {what} / grid, median", ratio, 1, at_most=True) for what, ratio in ratios.items()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=50)
    count = parser.parse_args().images
    use_one_core()
    print(hardware())
    outside = shared_folder() / "data" / "gtsrb" / "outside" / "model-german-traffic-sign-fast.onnx"
    targets = [*run("gtsrb", "gtsrb", count), *run("third-party", outside, count)]
    targets.append(Target("peak memory in MB", peak_megabytes(), 2000, at_most=True))
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
