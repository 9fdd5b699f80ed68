"""`surefoot portfolio` and `surefoot compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surefoot_service.cli import common
from surefoot_service.cli.generate import read_deltas

_Delta = Annotated[float, Option(metavar="D", help="The noise that a plan must survive: 0.02 is 2% of each range.")]
_By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Also give the figures by this column. Repeatable.")]
_Later = Annotated[
    list[str] | None, Option(metavar="MODEL", help="Count the plans that it still approves. Repeatable.")
]
_Deltas = Annotated[str | None, Option(metavar="D,D,...", help="The curve's δ. By default from 0 to 3 × --delta.")]
_Sample = Annotated[int | None, Option(metavar="N", min=0, help="How many of the refused the curve is of.")]
_Optimal = Annotated[bool, Option("--optimal", help="Go on until each cost is proved least.")]
_Noise = Annotated[float | None, Option(metavar="D", help="Also prove whose decision holds in both under this noise.")]
_NewFeatures = Annotated[Path | None, Option(metavar="FILE", help="The new model's feature file, if it has its own.")]


def portfolio(
    model: common.ModelArgument,
    points: common.PointsArgument,
    delta: _Delta,
    shared: common.Recording,
    near: common.Like,
    by: _By = None,
    later: _Later = None,
    deltas: _Deltas = None,
    sample: _Sample = None,
    optimal: _Optimal = False,
    drift: common.DriftOption = 0.0,
    noise: common.NoiseOption = "all",
) -> None:
    """Find who among the refused has a way back, and at what cost, overall and by group."""
    from surefoot.inputs.people import with_people
    from surefoot.jobs.portfolio import PortfolioSettings
    from surefoot_service.cli.recording import conclude_portfolio, record

    main = common.load_model(model, shared.features, shared.target_range)
    models = [
        with_people(main, near.like, shared.encoding),
        *(common.load_model(one, main.features) for one in later or ()),
    ]
    asked = {"delta": delta, "by": by, "sample": sample, "optimal": optimal, "drift": drift, "noise": noise}
    done = record(
        PortfolioSettings, models, {"points": points}, shared, deltas=read_deltas(deltas), **asked, **near.for_job()
    )
    conclude_portfolio(*done, main.features, shared.as_json)


def compare(
    old: Annotated[str, Argument(metavar="OLD", help="The model in use: an ONNX file, or a bundled name.")],
    new: Annotated[str, Argument(metavar="NEW", help="The model that may replace it.")],
    points: common.PointsArgument,
    shared: common.Recording,
    delta: _Noise = None,
    by: _By = None,
    new_features: _NewFeatures = None,
) -> None:
    """Count who loses and who gains under a new model, and describe where they are."""
    from surefoot.jobs.comparison import ComparisonSettings
    from surefoot_service.cli.recording import conclude_comparison, record

    main = common.load_model(old, shared.features, shared.target_range)
    models = [main, common.load_model(new, new_features or main.features, shared.target_range)]
    done = record(ComparisonSettings, models, {"points": points}, shared, delta=delta, by=by)
    conclude_comparison(*done, main.features, shared.as_json)
