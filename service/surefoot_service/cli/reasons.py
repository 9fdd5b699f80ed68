"""`surefoot reasons`."""

from typing import Annotated

from typer import Option

from surefoot_service.cli import common

_Like = Annotated[str, Option(metavar="DATA", help="A table of real people, to compare each person with.")]
_Delta = Annotated[
    float | None, Option(metavar="D", help="The noise that `enough` must survive. By default a delta column, or 0.")
]


def reasons(
    model: common.ModelArgument, points: common.PointsArgument, like: _Like, shared: common.OnRows, delta: _Delta = None
) -> None:
    """Say what counts most against each person, and whether the decision depends on a protected feature."""
    from surefoot.jobs.reasons import Reasons
    from surefoot_service.cli.row_inputs import RowInputs
    from surefoot_service.cli.rows import run_rows

    inputs = RowInputs(points, None, shared.encoding, takes_delta=delta is None)
    run_rows(Reasons(delta=delta or 0.0, **shared.for_job()), [model], inputs, shared, like=like)
