"""`surefoot check` and `surefoot radius`."""

from typing import Annotated

from typer import Option

from surefoot.choices import DEFAULT_TOLERANCE
from surefoot_service.cli import common


def check(
    model: common.ModelArgument,
    points: common.PointsArgument,
    shared: common.OnRows,
    delta: common.DeltaOption = None,
    originals: common.OriginalsOption = None,
) -> None:
    """Prove that each point keeps its class under noise, or find a counterexample."""
    from surefoot.jobs.points import Check
    from surefoot_service.cli.row_inputs import RowInputs
    from surefoot_service.cli.rows import run_rows

    inputs = RowInputs(points, originals, shared.encoding, needs_delta=delta is None)
    run_rows(Check(delta=delta or 0.0, **shared.for_job()), [model], inputs, shared)


def radius(
    model: common.ModelArgument,
    points: common.PointsArgument,
    shared: common.OnRows,
    tolerance: Annotated[float, Option(metavar="T", help="How wide the bracket may be.")] = DEFAULT_TOLERANCE,
    originals: common.OriginalsOption = None,
) -> None:
    """Bracket the largest noise δ under which each point keeps its class."""
    from surefoot.jobs.points import Radius
    from surefoot_service.cli.row_inputs import RowInputs
    from surefoot_service.cli.rows import run_rows

    inputs = RowInputs(points, originals, shared.encoding)
    run_rows(Radius(tolerance=tolerance, **shared.for_job()), [model], inputs, shared)
