"""`check` against the MILP baseline and Marabou: the same queries, interleaved, on one core, warm.

    python -m benchmarks.check                   the HELOC cases with known answers
    python -m benchmarks.check --seed 1          fresh networks and queries: tune on some seeds, report on others

Surefoot runs through `Model.check`, with the float cover on. The run fails if any two answers disagree.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.cases import Suite, fresh_suite, known_suite
from benchmarks.common import SIZES, Target, hardware, out_folder, use_one_core
from benchmarks.contenders import CONTENDERS, Contender

SPEED_UPS = {
    "small": [("marabou", "median", 5), ("marabou", "total", 10)],
    "medium": [("marabou", "median", 10), ("marabou", "total", 30), ("baseline", "median", 20)],
    "large": [("baseline", "median", 500)],
}
DECIDED = {"small": 1.0, "medium": 1.0, "large": 39 / 40}
MEGABYTES = 500


@dataclass
class Record:
    """One verifier on one suite."""

    start_up: float
    megabytes: float = 0.0
    verdicts: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    @property
    def decided(self) -> list[float]:
        """The times of the queries that got an answer."""
        return [time for verdict, time in zip(self.verdicts, self.seconds, strict=True) if verdict != "unknown"]

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    @property
    def total(self) -> float:
        return sum(self.seconds)


def measure(suite: Suite, names: Sequence[str], limit: float, cpu: bool) -> dict[str, Record]:
    with ExitStack() as stack:
        contenders = [stack.enter_context(closing(Contender(name, suite, cpu))) for name in names]
        records = {contender.name: Record(contender.start_up) for contender in contenders}
        for case in suite.cases:
            for contender in contenders:
                record = records[contender.name]
                verdict, seconds = contender.run(case, limit)
                record.verdicts.append(verdict)
                record.seconds.append(seconds)
                record.megabytes = contender.megabytes
    return records


def disagreements(suite: Suite, records: dict[str, Record]) -> Iterator[str]:
    for index, case in enumerate(suite.cases):
        answers = {"expected": case.expected} | {name: record.verdicts[index] for name, record in records.items()}
        if {"robust", "not_robust"} <= set(answers.values()):
            yield f"{suite.name}, id {case.id}, δ = {case.delta}: {answers}"


def targets(size: str, records: dict[str, Record]) -> Iterator[Target]:
    if (ours := records.get("surefoot")) is None:
        return
    for peer, figure, wanted in SPEED_UPS[size]:
        if peer in records:
            ratio = getattr(records[peer], figure) / getattr(ours, figure)
            yield Target(f"{size}, {figure}, times faster than {peer}", ratio, wanted)
    yield Target(f"{size}, share decided", len(ours.decided) / len(ours.seconds), DECIDED[size])
    yield Target(f"{size}, a worker's peak memory in MB", ours.megabytes, MEGABYTES, at_most=True)


def print_table(suite: Suite, records: dict[str, Record]) -> None:
    headings = ("decided", "median ms", "95th ms", "total s", "start-up s", "peak MB")
    print(f"\n{suite.name:<12}", *(f"{heading:>10}" for heading in headings))
    for name, record in records.items():
        figures = (1e3 * record.median, 1e3 * np.percentile(record.seconds, 95), record.total, record.start_up)
        decided = f"{len(record.decided)}/{len(record.seconds)}"
        print(f"{name:<12} {decided:>10}", *(f"{value:10.2f}" for value in figures), f"{record.megabytes:10.0f}")


def draw_cactus(results: dict[str, dict[str, Record]], limit: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4 * len(results), 3.6), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for panel, (title, records) in zip(panels, results.items(), strict=True):
        for name, record in records.items():
            panel.plot(np.arange(len(record.decided)) + 1, sorted(record.decided), marker=".", label=name)
        panel.axhline(limit, color="grey", linestyle=":", label="limit")
        panel.set(title=title, xlabel="queries decided", yscale="log", xlim=(0, len(record.seconds) + 1))
    panels[0].set_ylabel("seconds for each")
    panels[0].legend()
    figure.savefig(path, dpi=130)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--tools", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--seed", type=int, help="make fresh networks and queries from this seed")
    parser.add_argument("--rows", type=int, default=40, help="queries for each network")
    parser.add_argument("--limit", type=float, default=10.0, help="seconds for each query")
    parser.add_argument("--cpu", action="store_true", help="measure and limit processor time, for a busy machine")
    arguments = parser.parse_args()
    if "marabou" in arguments.tools and find_spec("maraboupy") is None:
        parser.error('Marabou is not installed: run `pip install ".[bench]"`, or give --tools surefoot baseline')
    return arguments


def main() -> None:
    arguments = _arguments()
    use_one_core()
    print(f"{hardware()}; one core; {arguments.limit:g} s for each query, and time-outs count as that")
    results, faults = {}, list[str]()
    for size in arguments.sizes:
        fresh = arguments.seed is not None
        suite = fresh_suite(size, arguments.rows, arguments.seed) if fresh else known_suite(size, arguments.rows)
        records = results[suite.name] = measure(suite, arguments.tools, arguments.limit, arguments.cpu)
        print_table(suite, records)
        print(*targets(size, records), sep="\n", flush=True)
        faults += disagreements(suite, records)

    stem = out_folder() / ("check" if arguments.seed is None else f"check-{arguments.seed}")
    stem.with_suffix(".json").write_text(json.dumps(results, default=asdict))
    draw_cactus(results, arguments.limit, stem.with_suffix(".png"))
    print(f"\nEach query's time is in {stem}.json, and the cactus plot in {stem}.png.")
    if faults:
        raise SystemExit("The answers disagree:\n" + "\n".join(faults))


if __name__ == "__main__":
    main()
