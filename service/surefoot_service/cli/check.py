"""`surefoot check`."""

from surefoot.choices import DEFAULT_TIMEOUT
from surefoot_service.cli import common


def check(
    model: common.ModelArgument,
    points: common.PointsArgument,
    delta: common.DeltaOption = None,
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
    """Prove that each point keeps its class under noise, or find a counterexample."""
    from surefoot.jobs.points import Check
    from surefoot_service.cli.rows import run_rows
    from surefoot_service.cli.tasks import Tasks

    common.require_originals(noise, originals)
    options = common.job_options(timeout, engine, solver, noise, certificates is not None)
    job = Check(options=options, target=target, delta=delta or 0.0)
    tasks = Tasks(points, originals, encoding, needs_delta=delta is None)
    run_rows(job, [model], features, tasks, workers=workers, certificates=certificates, as_json=as_json)
