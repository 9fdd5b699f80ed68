"""`surefoot check`."""

from surefoot_service.cli import common
from surefoot_service.cli.common import Engine, Noise, Solver


def check(
    model: common.ModelArgument,
    points: common.PointsArgument,
    delta: common.DeltaOption = None,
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
    """Prove that each point keeps its class under noise, or find a counterexample."""
    from surefoot_service.cli.jobs import CheckJob
    from surefoot_service.cli.rows import run_rows

    common.require_originals(noise, originals)
    options = common.job_options(timeout, engine, solver, noise, certificates is not None)
    job = CheckJob(options=options, target=target, delta=delta)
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
