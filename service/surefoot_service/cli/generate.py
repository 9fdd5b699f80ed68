"""`surefoot generate`."""

from typing import Annotated, Any

from typer import Option

from surefoot.choices import Kind
from surefoot.errors import InputError
from surefoot_service.cli import common

_Budget = Annotated[float | None, Option(metavar="COST", help="Find the most robust plan at this cost or less.")]
_Optimal = Annotated[bool, Option("--optimal", help="Go on until the cost is proved least.")]
_Radius = Annotated[bool, Option("--radius", help="Also measure how much noise the plan survives.")]
_Bands = Annotated[bool, Option("--bands", help="Widen the room around each change as far as can be proved.")]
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
    "--frontier": ("--delta", "--budget", "--count", "--radius", "--bands"),
    "--budget": ("--delta",),
}


def generate(
    model: common.ModelArgument,
    points: common.PointsArgument,
    shared: common.OnRows,
    near: common.Like,
    delta: common.DeltaOption = None,
    budget: _Budget = None,
    optimal: _Optimal = False,
    radius: _Radius = False,
    bands: _Bands = False,
    count: _Count = 1,
    kind: _Kind = "counterfactual",
    vary: _Vary = None,
    also: _Also = None,
    limit: _Limit = None,
    limits_column: _LimitsColumn = None,
    frontier: _Frontier = False,
    deltas: _Deltas = None,
) -> None:
    """Find a plan for each person that reaches the target class, proved to survive noise."""
    from surefoot.jobs.plans import Frontier, Generate
    from surefoot_service.cli.row_inputs import RowInputs
    from surefoot_service.cli.rows import run_rows

    given = {
        "--kind semifactual": kind == "semifactual",
        "--delta": delta is not None,
        "--budget": budget is not None,
        "--optimal": optimal,
        "--radius": radius,
        "--bands": bands,
        "--count": count != 1,
        "--also": bool(also),
        "--frontier": frontier or deltas is not None,
        "--vary": bool(vary),
    }
    _refuse_clashes(given)
    asked: dict[str, Any] = shared.for_job() | near.for_job() | {"optimal": optimal}
    from_table = delta is None and budget is None and not given["--frontier"]
    delta = 0.0 if from_table else delta
    job = (
        Frontier(deltas=read_deltas(deltas), **asked)
        if given["--frontier"]
        else Generate(
            kind=kind, delta=delta, budget=budget, radius=radius, count=count, vary=vary, bands=bands, **asked
        )
    )
    inputs = RowInputs(
        points, None, shared.encoding, needs_delta=from_table, limits=limit or (), limits_column=limits_column
    )
    run_rows(job, [model, *(also or ())], inputs, shared, near.like)


def _refuse_clashes(given: dict[str, bool]) -> None:
    for option, others in _EXCLUDES.items():
        if given[option] and (other := next(filter(given.get, others), None)):
            raise InputError(f"{option} and {other} do not go together. Leave one out.", other.removeprefix("--"))
    if given["--vary"] and not given["--kind semifactual"]:
        raise InputError("--vary applies to semi-factuals only. Add --kind semifactual, or leave it out.", "vary")


def read_deltas(text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--deltas takes numbers and commas, like 0,0.01,0.02, not {text!r}.", "deltas") from None
