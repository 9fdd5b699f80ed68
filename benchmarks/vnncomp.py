"""The VNN-COMP 2021 instances with agreed verdicts, on one core. Fails on a wrong answer.

A time covers reading both files, and an answer that comes after the limit counts as undecided. Every witness is judged
by onnxruntime. None of the convolutional instances is violated, so some are made: a box is widened just enough to hold
a point that onnxruntime finds unsafe, on the way from the box's centre to that of another instance.
"""

import argparse
import csv
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.common import Target, hardware, out_folder, peak_megabytes, read_csv, shared_folder, timed, use_one_core
from surefoot.engine.networks import warm_up
from surefoot.graph.layers import Floats
from surefoot.graph.onnx import read_onnx
from surefoot.inputs.vnnlib.queries import read_property
from surefoot.inputs.vnnlib.syntax import Comparison, parse_assertions, read_text
from surefoot.jobs.options import Options
from surefoot.jobs.vnnlib import decide_property

BENCHMARKS = ("acasxu", "mnistfc", "verivital", "oval21", "cifar10_resnet")
CONVOLUTIONAL = BENCHMARKS[2:]
LISTED, WANTED = 318, 315


@dataclass(frozen=True)
class Instance:
    benchmark: str
    network: Path
    property: Path
    limit: float
    expected: str


@dataclass(frozen=True)
class Record:
    """`peak_megabytes` is that of the whole run so far."""

    benchmark: str
    network: str
    property: str
    expected: str
    answer: str
    wrong: bool
    decided: bool
    seconds: float
    peak_megabytes: float
    reason: str


def listed_instances(benchmark: str) -> list[Instance]:
    folder = shared_folder() / "data" / "vnncomp"
    return [
        Instance(benchmark, folder / row["network"], folder / row["property"], float(row["timeout_s"]), row["expected"])
        for row in read_csv(folder / "expected.csv")
        if row["benchmark"] == benchmark
    ]


def judge(instance: Instance) -> Callable[[Floats, str], bool]:
    """Tells whether a point meets the assertions on the variables with these letters, with Y from onnxruntime."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(instance.network, options)
    [entry], cases = session.get_inputs(), parse_assertions(read_text(instance.property))[1]

    def meets(point: Floats, letters: str) -> bool:
        outputs = session.run(None, {entry.name: point.astype(np.float32).reshape(entry.shape)})[0].ravel()
        values = {"X": point.tolist(), "Y": outputs.tolist()}

        def holds(comparison: Comparison) -> bool:
            total = sum(weight * values[name[0]][int(name[2:])] for name, weight in comparison.coefficients.items())
            return total <= float(comparison.limit)

        return any(all(holds(each) for each in case if _letter(each) in letters) for case in cases)

    return meets


def _letter(comparison: Comparison) -> str:
    return next(iter(comparison.coefficients))[0]


def widened_instances(instances: Sequence[Instance], count: int) -> Iterator[Instance]:
    for instance in _spread(instances, count):
        meets, (lower, upper) = judge(instance), _box(instance)
        far = next((point for point in (np.mean(_box(each), axis=0) for each in instances) if meets(point, "Y")), None)
        if far is None:
            continue
        near = (lower + upper) / 2
        for _ in range(6):
            middle = (near + far) / 2
            near, far = (near, middle) if meets(middle, "Y") else (middle, far)
        path = out_folder() / f"widened-{instance.property.name.removesuffix('.gz')}"
        path.write_text(_with_box(instance, np.minimum(lower, far), np.maximum(upper, far)))
        yield replace(instance, benchmark=f"{instance.benchmark}, widened", property=path, expected="sat")


def _box(instance: Instance) -> tuple[Floats, Floats]:
    [query] = read_property(instance.property, read_onnx(instance.network))
    return query.region.lower, query.region.upper


def _with_box(instance: Instance, lower: Floats, upper: Floats) -> str:
    """The text of the instance's property, with another box."""

    def number(value: Fraction) -> str:
        return f"(/ {value.numerator} {value.denominator})"

    def written(comparison: Comparison) -> str:
        terms = " ".join(f"(* {number(weight)} {name})" for name, weight in comparison.coefficients.items())
        return f"(<= (+ {terms}) {number(comparison.limit)})"

    declared, asserted, _ = parse_assertions(read_text(instance.property))
    cases = [" ".join(written(each) for each in case if _letter(each) == "Y") for case in asserted]
    return "\n".join(
        [
            *(f"(declare-const {name} Real)" for name in declared),
            *(f"(assert (<= {lower[index]} X_{index} {upper[index]}))" for index in range(len(lower))),
            f"(assert (or {' '.join(f'(and {case})' for case in cases)}))",
        ]
    )


def _spread(instances: Sequence[Instance], count: int) -> list[Instance]:
    places = np.linspace(0, len(instances) - 1, min(count, len(instances)))
    return [instances[round(place)] for place in places]


def measure(instance: Instance, cap: float) -> Record:
    limit = min(instance.limit, cap)
    result, seconds = timed(lambda: decide_property(read_onnx(instance.network), instance.property, Options(limit)))
    false_witness = result.answer == "sat" and not judge(instance)(np.array(result.inputs), "XY")
    return Record(
        instance.benchmark,
        instance.network.name,
        instance.property.name,
        instance.expected,
        result.answer,
        wrong=false_witness or result.answer not in (instance.expected, "unknown"),
        decided=result.answer == instance.expected and seconds <= limit,
        seconds=round(seconds, 4),
        peak_megabytes=round(peak_megabytes()),
        reason=result.reason or "",
    )


def print_summary(records: Sequence[Record]) -> None:
    print(f"\n{'':24}{'decided':>12}{'wrong':>7}{'median':>10}{'total':>10}")
    for benchmark in dict.fromkeys(record.benchmark for record in records):
        own = [record for record in records if record.benchmark == benchmark]
        seconds, decided = [each.seconds for each in own], f"{sum(each.decided for each in own)} of {len(own)}"
        wrong = sum(each.wrong for each in own)
        print(f"{benchmark:24}{decided:>12}{wrong:7}{statistics.median(seconds):8.2f} s{sum(seconds):8.0f} s")
    counted = [record for record in records if record.benchmark in BENCHMARKS]
    if len(counted) == LISTED:
        print(Target("decided", sum(record.decided for record in counted), WANTED))
    print(Target("peak memory in MB", peak_megabytes(), 4000, at_most=True))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--benchmarks", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--match", default="", help="only instances with this text in a file's name")
    parser.add_argument("--count", type=int, default=10**6, help="at most this many of each benchmark, evenly spread")
    parser.add_argument("--cap", type=float, default=np.inf, help="seconds for each, if below the competition's limit")
    parser.add_argument("--widened", type=int, default=4, help="violated instances to make for each convolutional set")
    return parser.parse_args()


def _chosen_instances(arguments: argparse.Namespace) -> Iterator[Instance]:
    for benchmark in arguments.benchmarks:
        listed = listed_instances(benchmark)
        matching = [each for each in listed if arguments.match in f"{each.network.name} {each.property.name}"]
        yield from _spread(matching, arguments.count)
        if benchmark in CONVOLUTIONAL:
            yield from widened_instances(listed, arguments.widened)


def main() -> None:
    arguments = _arguments()
    use_one_core()
    warm_up()
    print(f"{hardware()}; one core")
    records = []
    with (out_folder() / "vnncomp.csv").open("w", newline="", buffering=1) as stream:
        table = csv.DictWriter(stream, list(Record.__dataclass_fields__))
        table.writeheader()
        for instance in _chosen_instances(arguments):
            records.append(record := measure(instance, arguments.cap))
            table.writerow(asdict(record))
            note = "WRONG" if record.wrong else record.reason
            print(f"{record.answer:8}{record.seconds:8.2f} s  {record.network} {record.property}  {note}", flush=True)
    print_summary(records)
    print(f"Each instance's result is in {stream.name}.")
    if any(record.wrong for record in records):
        raise SystemExit("Some answers are wrong.")


if __name__ == "__main__":
    main()
