"""`surefoot generate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from surefoot.errors import InputError
from surefoot_service.cli import common
from surefoot_service.cli.common import Engine, Kind, Noise, Solver

if TYPE_CHECKING:
    from surefoot_service.cli.jobs import GenerateJob

_Budget = Annotated[float | None, Option(metavar="COST", help="Find the most robust plan at this cost or less.")]
_Optimal = Annotated[bool, Option("--optimal", help="Go on until the cost is proved least.")]
_Radius = Annotated[bool, Option("--radius", help="Also measure how much noise the plan survives.")]
_Count = Annotated[int, Option(metavar="K", min=1, help="Up to K plans that change different features.")]
_Kind = Annotated[Kind, Option(help="A semifactual says how far features could go with the decision unchanged.")]
_Vary = Annotated[
    list[str] | None, Option(metavar="NAME", help="For a semifactual: NAME, NAME:up or NAME:down. Repeatable.")
]
_Also = Annotated[list[str] | None, Option(metavar="MODEL", help="The plan must hold for this model too. Repeatable.")]
_Limit = Annotated[
    list[str] | None,
    Option(metavar="NAME=LIMIT", help="Narrow a feature's moves: none, up, down, LOW..HIGH, max:MOVE or only:A|B."),
]
_LimitsColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that holds each person's limits, set apart by semicolons.")
]
_Frontier = Annotated[bool, Option("--frontier", help="Cost against δ: one plan for each of several δ.")]
_Deltas = Annotated[str | None, Option(metavar="D,D,...", help="The frontier's values of δ. Implies --frontier.")]

_EXCLUDES = {
    "--kind semifactual": ("--budget", "--optimal", "--count", "--also", "--frontier"),
    "--frontier": ("--delta", "--budget", "--count", "--radius"),
    "--budget": ("--delta",),
}


def generate(
    model: common.ModelArgument,
    points: common.PointsArgument,
    delta: common.DeltaOption = None,
    budget: _Budget = None,
    optimal: _Optimal = False,
    radius: _Radius = False,
    count: _Count = 1,
    kind: _Kind = Kind.counterfactual,
    vary: _Vary = None,
    also: _Also = None,
    limit: _Limit = None,
    limits_column: _LimitsColumn = None,
    frontier: _Frontier = False,
    deltas: _Deltas = None,
    features: common.FeaturesOption = None,
    encoding: common.EncodingOption = None,
    target: common.TargetOption = None,
    timeout: common.TimeoutOption = common.DEFAULT_TIMEOUT,
    workers: common.WorkersOption = None,
    noise: common.NoiseOption = Noise.all,
    certificates: common.CertificatesOption = None,
    engine: common.EngineOption = Engine.auto,
    solver: common.SolverOption = Solver.highs,
    as_json: common.JsonOption = False,
) -> None:
    """Find a plan for each person that reaches the target class, proved to survive noise."""
    from surefoot_service.cli.jobs import GenerateJob
    from surefoot_service.cli.rows import run_rows

    job = GenerateJob(
        options=common.job_options(timeout, engine, solver, noise, certificates is not None),
        target=target,
        kind="semifactual" if kind is Kind.semifactual else "counterfactual",
        delta=delta,
        budget=budget,
        optimal=optimal,
        radius=radius,
        count=count,
        vary=tuple(vary or ()),
        also=tuple(also or ()),
        limits=tuple(limit or ()),
        limits_column=limits_column,
        frontier=frontier or deltas is not None,
        deltas=None if deltas is None else _numbers(deltas),
    )
    _refuse_clashes(job)
    run_rows(
        job, model, features, points, workers=workers, certificates=certificates, as_json=as_json, encoding=encoding
    )


def _refuse_clashes(job: "GenerateJob") -> None:
    given = {
        "--kind semifactual": job.kind == "semifactual",
        "--delta": job.delta is not None,
        "--budget": job.budget is not None,
        "--optimal": job.optimal,
        "--radius": job.radius,
        "--count": job.count != 1,
        "--also": bool(job.also),
        "--frontier": job.frontier,
    }
    for option, others in _EXCLUDES.items():
        if given[option] and (other := next(filter(given.get, others), None)):
            raise InputError(f"{option} and {other} do not go together. Leave one out.", other.removeprefix("--"))
    if job.vary and job.kind != "semifactual":
        raise InputError("--vary applies to semi-factuals only. Add --kind semifactual, or leave it out.", "vary")


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--deltas takes numbers and commas, like 0,0.01,0.02, not {text!r}.", "deltas") from None
