"""`surefoot radius`."""

from typing import Annotated

from typer import Option

from surefoot_service.cli import common
from surefoot_service.cli.common import Engine, Noise, Solver


def radius(
    model: common.ModelArgument,
    points: common.PointsArgument,
    tolerance: Annotated[float, Option(metavar="T", help="How wide the bracket may be.")] = 1e-4,
    originals: common.OriginalsOption = None,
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
    """Bracket the largest noise δ under which each point keeps its class."""
    from surefoot_service.cli.jobs import RadiusJob
    from surefoot_service.cli.rows import run_rows

    common.require_originals(noise, originals)
    options = common.job_options(timeout, engine, solver, noise, certificates is not None)
    job = RadiusJob(options=options, target=target, tolerance=tolerance)
    run_rows(
        job,
        model,
        features,
        points,
        originals,
        workers=workers,
        certificates=certificates,
        as_json=as_json,
        encoding=encoding,
    )
