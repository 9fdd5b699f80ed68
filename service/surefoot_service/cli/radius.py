"""`surefoot radius`."""

from typing import Annotated

from typer import Option

from surefoot.choices import DEFAULT_TIMEOUT, DEFAULT_TOLERANCE
from surefoot_service.cli import common


def radius(
    model: common.ModelArgument,
    points: common.PointsArgument,
    tolerance: Annotated[float, Option(metavar="T", help="How wide the bracket may be.")] = DEFAULT_TOLERANCE,
    originals: common.OriginalsOption = None,
    features: common.FeaturesOption = None,
    encoding: common.EncodingOption = None,
    target: common.TargetOption = None,
    timeout: common.TimeoutOption = DEFAULT_TIMEOUT,
    workers: common.WorkersOption = None,
    noise: common.NoiseOption = "all",
    certificates: common.CertificatesOption = None,
    engine: common.EngineOption = "auto",
    solver: common.SolverOption = "highs",
    as_json: common.JsonOption = False,
) -> None:
    """Bracket the largest noise δ under which each point keeps its class."""
    from surefoot.jobs.points import Radius
    from surefoot_service.cli.rows import run_rows
    from surefoot_service.cli.tasks import Tasks

    common.require_originals(noise, originals)
    options = common.job_options(timeout, engine, solver, noise, certificates is not None)
    job, tasks = Radius(options=options, target=target, tolerance=tolerance), Tasks(points, originals, encoding)
    run_rows(job, [model], features, tasks, workers=workers, certificates=certificates, as_json=as_json)
