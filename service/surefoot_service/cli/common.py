"""What the commands share: their options, loading a model, and exit statuses.

A command raises `InputError` for bad input, and ends with `finish`. `failures.Guarded` does the rest.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from surefoot.choices import MAX_WORKERS, Engine, Noise, Solver
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.claims.classifier import Classifier
    from surefoot.features.file import FeatureSet
    from surefoot.jobs.options import Options


ModelArgument = Annotated[str, Argument(metavar="MODEL", help="An ONNX file, or a bundled model: heloc, gtsrb, maze.")]
PointsArgument = Annotated[
    str, Argument(metavar="POINTS", help="A table with a header (CSV, xlsx or JSON), or - for standard input.")
]
DeltaOption = Annotated[
    float | None,
    Option(metavar="D", help="The noise δ: 0.02 is 2% of each feature's range. By default, the table's delta column."),
]
OriginalsOption = Annotated[
    str | None, Option(metavar="POINTS", help="Where each row started, matched by id. --noise changed needs it.")
]
EncodingOption = Annotated[
    str | None, Option(metavar="NAME", help="The tables' encoding, such as cp1250, if not Unicode or Windows-1252.")
]
FeaturesOption = Annotated[Path | None, Option(metavar="FILE", help="The feature file: names, ranges and rules.")]
TargetOption = Annotated[
    str | None, Option(metavar="CLASS", help="The class to hold. By default the favourable one, else the row's own.")
]
TimeoutOption = Annotated[float, Option(metavar="S", help="Seconds for each row, or inf.")]
WorkersOption = Annotated[
    int | None, Option(metavar="N", min=1, max=MAX_WORKERS, help="Worker processes; or threads, for a single row.")
]
NoiseOption = Annotated[Noise, Option(help="Shake every feature, or only those that differ from the original.")]
CertificatesOption = Annotated[Path | None, Option(metavar="DIR", help="Write each certificate to DIR/ID.json.")]
EngineOption = Annotated[Engine, Option(help="milp leaves everything to the solver.")]
SolverOption = Annotated[Solver, Option(help="The MILP solver.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON Lines, in input order.")]


class Status(IntEnum):
    """The exit statuses."""

    OK = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNKNOWN = 3


def finish(statuses: Iterable[Status]) -> NoReturn:
    """Exit with the gravest of the statuses."""
    order = (Status.OK, Status.UNKNOWN, Status.REFUTED, Status.BAD_INPUT)
    raise typer.Exit(int(max(statuses, key=order.index, default=Status.OK)))


def load_model(model: str, features: Path | FeatureSet | None = None) -> Classifier:
    from surefoot.claims.load import load_classifier

    return load_classifier(model, features)


def job_options(
    timeout: float,
    engine: Engine = "auto",
    solver: Solver = "highs",
    noise: Noise = "all",
    certificate: bool = False,
    threads: int | None = None,
) -> Options:
    from surefoot.jobs.options import Options

    return Options(timeout, certificate, noise, engine, solver, threads or 1)


def require_originals(noise: Noise, originals: str | None) -> None:
    if noise == "changed" and originals is None:
        raise InputError("--noise changed needs to know what changed. Give --originals, or use --noise all.", "noise")


def json_line(row: Mapping[str, Any]) -> str:
    return json.dumps(row, allow_nan=False)
