"""What the commands share: their options, loading a model, and exit statuses.

A command raises `InputError` for bad input, and ends with `finish`. `failures.Guarded` does the rest.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass, replace
from enum import IntEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from surefoot.choices import DEFAULT_TIMEOUT, MAX_WORKERS, Engine, Noise, Solver

if TYPE_CHECKING:
    from surefoot.claims.classifier import Classifier
    from surefoot.jobs.options import Options


ModelArgument = Annotated[str, Argument(metavar="MODEL", help="An ONNX file, or heloc, heloc-trees, gtsrb or maze.")]
PointsArgument = Annotated[
    str, Argument(metavar="POINTS", help="A table with a header (CSV, xlsx, Parquet, JSON), or - for standard input.")
]
DeltaOption = Annotated[
    float | None,
    Option(metavar="D", help="The noise δ: 0.02 is 2% of each feature's range. By default, the table's delta column."),
]
OriginalsOption = Annotated[
    str | None, Option(metavar="POINTS", help="Where each row started, matched by id. --noise changed needs it.")
]
EncodingOption = Annotated[
    str | None, Option(metavar="NAME", help="The tables' encoding, such as cp1250, if not Unicode.")
]
FeaturesOption = Annotated[Path | None, Option(metavar="FILE", help="The feature file: names, ranges and rules.")]
TargetOption = Annotated[
    str | None, Option(metavar="CLASS", help="The class to hold. By default the favourable one, else the row's own.")
]
TargetRangeOption = Annotated[
    tuple[float, float] | None,
    Option(metavar="LOW HIGH", help="For a regressor: where its output must lie; inf will do."),
]
NoiseOption = Annotated[Noise, Option(help="Shake every feature, or only those that differ from the original.")]
DriftOption = Annotated[float, Option(metavar="E", help="Hold for every model whose weights differ by this share.")]
CertificatesOption = Annotated[Path | None, Option(metavar="DIR", help="Write each certificate to DIR/ID.json.")]
WorkersOption = Annotated[
    int | None, Option(metavar="N", min=1, max=MAX_WORKERS, help="Worker processes; or threads, for a single question.")
]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="Send the rows to this Dask scheduler.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON: a line for each answer, in input order.")]


class Status(IntEnum):
    """The exit statuses."""

    OK = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNKNOWN = 3


STATUSES = {
    **dict.fromkeys(("robust", "found", "proved", "verified", "unsat"), Status.OK),
    **dict.fromkeys(("not_robust", "none_exists", "not_found", "refuted", "rejected", "sat"), Status.REFUTED),
    "unreadable": Status.BAD_INPUT,
    "unknown": Status.UNKNOWN,
}
"""What each word for an answer means for the exit."""


def finish(statuses: Iterable[Status]) -> NoReturn:
    """Exit with the gravest of the statuses."""
    order = (Status.OK, Status.UNKNOWN, Status.REFUTED, Status.BAD_INPUT)
    raise typer.Exit(int(max(statuses, key=order.index, default=Status.OK)))


@dataclass(frozen=True, kw_only=True)
class Solving:
    """The options of every command that searches for a proof."""

    timeout: Annotated[float, Option(metavar="S", help="Seconds for each row or question, or inf.")] = DEFAULT_TIMEOUT
    workers: WorkersOption = None
    engine: Annotated[Engine, Option(help="milp leaves everything to the solver.")] = "auto"
    solver: Annotated[Solver, Option(help="The MILP solver.")] = "highs"
    as_json: JsonOption = False

    def options(self, certificate: object = False, noise: Noise = "all", threads: int | None = None) -> "Options":
        from surefoot.jobs.options import Options

        return Options(self.timeout, bool(certificate), noise, self.engine, self.solver, threads or 1)


@dataclass(frozen=True, kw_only=True)
class OnRows(Solving):
    """The options of every command that answers for each row of a table."""

    features: FeaturesOption = None
    encoding: EncodingOption = None
    target: TargetOption = None
    target_range: TargetRangeOption = None
    noise: NoiseOption = "all"
    drift: DriftOption = 0.0
    certificates: CertificatesOption = None

    def for_job(self) -> dict[str, Any]:
        return {
            "options": replace(self.options(self.certificates, self.noise), drift=self.drift),
            "target": self.target,
        }


@dataclass(frozen=True, kw_only=True)
class Recording(Solving):
    """The options of every command that writes a record."""

    out: Annotated[Path, Option(metavar="DIR", help="The folder for the record. An interrupted run goes on in it.")]
    features: FeaturesOption = None
    encoding: EncodingOption = None
    target: TargetOption = None
    target_range: TargetRangeOption = None
    scheduler: SchedulerOption = None
    certificates: Annotated[Path | None, Option(metavar="DIR", help="Also copy the certificates to DIR.")] = None


@dataclass(frozen=True, kw_only=True)
class Like:
    """The options that keep plans realistic."""

    like: Annotated[str | None, Option(metavar="DATA", help="Stay near one of these people who gets the target.")] = (
        None
    )
    within: Annotated[float | None, Option(metavar="R", help="How near. By default, as they are to each other.")] = None
    max_changes: Annotated[int | None, Option(metavar="K", min=0, help="Change at most K features.")] = None

    def for_job(self) -> dict[str, Any]:
        return {"like": self.like is not None, "within": self.within, "max_changes": self.max_changes}


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: a parameter whose type is a dataclass stands for that class's fields."""
    own = inspect.signature(command, eval_str=True).parameters
    groups = {
        name: inspect.signature(own[name].annotation).parameters
        for name, one in own.items()
        if is_dataclass(one.annotation)
    }

    @wraps(command)
    def gathered(**given: Any) -> None:
        for name, members in groups.items():
            given[name] = own[name].annotation(**{member: given.pop(member) for member in members})
        command(**given)

    flat = [one for name in own for one in groups.get(name, {name: own[name]}).values()]
    gathered.__signature__ = inspect.Signature(sorted(flat, key=lambda one: one.kind))  # type: ignore[attr-defined]
    return gathered


def load_model(model: str, features: Any = None, target_range: Any = None) -> "Classifier":
    from surefoot.claims.load import load_classifier

    return load_classifier(model, features).aimed(target_range)
