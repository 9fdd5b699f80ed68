"""report.html: one page that needs no script, font or network."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from decimal import ROUND_FLOOR, Decimal, localcontext
from itertools import islice
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surefoot.claims.words import noise_gaps, number
from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.facts import OUTCOMES
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import RESULTS
from surefoot.records.audit.statement import untested_reach
from surefoot.records.audit.summary import CHECKS
from surefoot.records.comparison import record as comparison
from surefoot.records.figures import percent
from surefoot.records.groups import SMALL_GROUP
from surefoot.records.portfolio.record import STATUSES
from surefoot.reports import chart

LISTED_ROWS = 100
LISTED_FEATURES = 12
CHARTED_GROUPS = 12
FEWEST_CHARTED = 10


def render_report(head: Json, rows: Iterable[Json], outcomes: Iterable[Json]) -> Iterator[bytes]:
    """It quotes the hashes of the rows and of their certificates, so a printed copy pins the whole folder."""
    digest, features = hashlib.sha256(), FeatureSet.from_mapping(head["features"], "features").features
    for outcome in outcomes:
        digest.update(f"{json.dumps(outcome, sort_keys=True)}\n".encode())
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        percent=percent,
        count="{:,}".format,
        number=number,
        short=lambda value: "–" if value is None else f"{value:.3g}",
        floored=_floored,
    )
    page = templates.get_template(f"{head['kind']}.html").render(
        head=head,
        summary=head["summary"],
        listed=list(islice(rows, LISTED_ROWS)),
        hashes={"results": head["files"][RESULTS], "outcomes": digest.hexdigest()},
        features=features,
        noise_gaps=noise_gaps(features),
        untested_reach=untested_reach,
        charts=chart,
        fewest_charted=FEWEST_CHARTED,
        small_group=SMALL_GROUP,
        scales_are_ranges=bool(features) and all(one.range and one.noise is None for one in features if one.is_number),
        words={
            "outcomes": OUTCOMES,
            "checks": CHECKS,
            "statuses": STATUSES,
            "changes": comparison.OUTCOMES,
            "holds": comparison.HOLDS,
        },
        most={"features": LISTED_FEATURES, "groups": CHARTED_GROUPS},
    )
    yield page.encode(errors="backslashreplace") + b"\n"


def _floored(radius: float) -> str:
    """Five decimals, and never more than was proved."""
    with localcontext(rounding=ROUND_FLOOR):
        return f"{Decimal(repr(radius)):.5f}"
