"""`surefoot audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surefoot.choices import DEFAULT_TOLERANCE, Kind
from surefoot.errors import InputError
from surefoot_service.cli import common

_Explanations = Annotated[
    str,
    Argument(
        metavar="EXPLANATIONS",
        help="A table, Alibi's or DiCE's JSON, the output of generate --json, or an earlier audit's folder.",
    ),
]
_Delta = Annotated[float, Option(metavar="D", help="The threshold δ: 0.02 is 2% of each feature's range.")]
_Originals = Annotated[str | None, Option(metavar="POINTS", help="The applicants, unless the explanations hold them.")]
_Repair = Annotated[bool, Option("--repair", help="Add the nearest proved plan to each failure.")]
_Kind = Annotated[Kind | None, Option(help="What a table holds; counterfactuals by default. JSON says so itself.")]
_Scaler = Annotated[Path | None, Option(metavar="FILE", help="For scaled values: JSON with names, min and max.")]
_TrustUnits = Annotated[bool, Option("--trust-units", help="Judge values even if they look wrongly scaled.")]
_By = Annotated[str | None, Option(metavar="COLUMN", help="Break the report down by this column.")]
_Require = Annotated[
    float | None, Option(metavar="SHARE", help="Exit 0 if this share of all rows is robust, such as 0.95; else not.")
]
_Tolerance = Annotated[float, Option(metavar="T", help="The width of each radius's bracket.")]


def audit(
    model: common.ModelArgument,
    explanations: _Explanations,
    delta: _Delta,
    shared: common.Recording,
    originals: _Originals = None,
    repair: _Repair = False,
    kind: _Kind = None,
    scaler: _Scaler = None,
    trust_units: _TrustUnits = False,
    by: _By = None,
    require: _Require = None,
    tolerance: _Tolerance = DEFAULT_TOLERANCE,
    noise: common.NoiseOption = "all",
) -> None:
    """Judge another tool's explanations at δ, and write a record that anyone can verify."""
    from surefoot.jobs.audit.settings import AuditSettings
    from surefoot_service.cli.recording import conclude_audit, record

    if require is not None and not 0 <= require <= 1:
        raise InputError(f"--require takes a share from 0 to 1, such as 0.95, not {require:g}.", "require")
    asked = {"delta": delta, "kind": kind, "repair": repair, "by": by, "tolerance": tolerance, "noise": noise}
    sources = {"explanations": explanations, "originals": originals, "scaler": scaler}
    classifier = common.load_model(model, shared.features)
    done = record(AuditSettings, [classifier], sources, shared, trust_units=trust_units, **asked)
    conclude_audit(*done, classifier.features, require, shared.as_json)
