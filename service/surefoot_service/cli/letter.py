"""`surefoot letter`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from surefoot.choices import DEFAULT_TIMEOUT, Kind
from surefoot.errors import InputError
from surefoot_service.cli import common
from surefoot_service.cli.common import STATUSES
from surefoot_service.cli.screen import Screen

if TYPE_CHECKING:
    from surefoot.claims.classifier import Classifier
    from surefoot.features.feature import Point

_Source = Annotated[str, Argument(metavar="POINTS_OR_AUDIT", help="A table of applicants, or an audit's folder.")]
_Id = Annotated[str | None, Option("--id", metavar="ID", help="The applicant, if there is more than one.")]
_Delta = Annotated[float | None, Option(metavar="D", help="For a table: the noise that the plan must survive.")]
_Kind = Annotated[Kind, Option(help="For a table: a semifactual says how far things could go with the same decision.")]


def letter(
    model: common.ModelArgument,
    source: _Source,
    name: _Id = None,
    delta: _Delta = None,
    kind: _Kind = "counterfactual",
    features: common.FeaturesOption = None,
    encoding: common.EncodingOption = None,
    target: common.TargetOption = None,
    timeout: Annotated[float, Option(metavar="S", help="Seconds, or inf.")] = DEFAULT_TIMEOUT,
    noise: common.NoiseOption = "all",
) -> None:
    """Write to one applicant in plain words: what to change, by how much it may be missed, and what must stay put."""
    from surefoot.jobs.audit.stored_plan import recall_plan
    from surefoot.jobs.plans import Generate
    from surefoot.reports.letter import letter as write_letter

    loaded, screen = common.load_model(model, features), Screen()
    options = common.Solving(timeout=timeout).options(noise=noise)
    if Path(source).is_dir():
        if delta is not None or target or kind != "counterfactual" or noise != "all":
            raise InputError("An audit has its own --delta, --target, --kind and --noise. Leave them out.", "delta")
        classifier, original, plan, shaken = recall_plan(loaded, Path(source), name, timeout, given=bool(features))
    else:
        point, delta = _applicant(loaded, source, name, delta, encoding)
        plan = Generate(point=point, delta=delta, kind=kind, target=target, options=options).answer(loaded)
        (classifier, original), shaken = loaded.read(point), noise
    if plan.status != "found":
        screen.note(f"There is no letter, as there is no proved plan: {plan.reason or 'none exists under the rules'}.")
        common.finish([STATUSES[plan.status]])
    for line in write_letter(classifier, original, plan, shaken).removesuffix("\n").split("\n"):
        screen.say(line)


def _applicant(
    model: "Classifier", points: str, name: str | None, delta: float | None, encoding: str | None
) -> tuple["Point", float]:
    from surefoot.inputs.tables import read_rows

    table = read_rows(points, model.features, encoding=encoding)
    rows = list(islice((row for row in table if name in (None, str(row.id))), 2))
    if len(rows) != 1:
        fault = (
            "has several applicants" if name is None else f"has {'several rows' if rows else 'no row'} with id {name!r}"
        )
        raise InputError(f"{points} {fault}. A letter is for one: name them with --id.", "id")
    if rows[0].point is None:
        raise InputError(rows[0].error or "")
    if (delta := rows[0].delta if delta is None else delta) is None:
        raise InputError("How much noise? Give --delta, such as --delta 0.02, or add a delta column.", "delta")
    return rows[0].point, delta
