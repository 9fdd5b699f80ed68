"""report.html: one page that needs no script, font or network.

The verifier renders it again and compares the bytes, so any change to what it shows is a new version of the format.
"""

from decimal import ROUND_FLOOR, Decimal, localcontext
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surefoot.audit.chart import curve_chart
from surefoot.audit.facts import CAUSES, OUTCOMES
from surefoot.audit.item import Json
from surefoot.audit.summary import CHECKS
from surefoot.claims.words import number

LISTED_ROWS = 100
LISTED_FEATURES = 12
CHARTED_GROUPS = 12


def render_report(head: Json, summary: Json, listed: list[Json], hashes: dict[str, str]) -> bytes:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        percent=percent, count="{:,}".format, number=number, short="{:.3g}".format, floored=_floored
    )
    page = templates.get_template("report.html").render(
        head=head,
        summary=summary,
        listed=listed,
        hashes=hashes,
        curve_chart=curve_chart,
        scales_are_ranges=_scales_are_ranges(head["features"].get("feature", ())),
        words={"outcomes": OUTCOMES, "causes": CAUSES, "checks": CHECKS},
        most={"features": LISTED_FEATURES, "groups": CHARTED_GROUPS},
    )
    return page.encode(errors="backslashreplace") + b"\n"


def percent(part: float, whole: float) -> str:
    """Only none shows as 0%, and only all as 100%."""
    share = 100 * part / whole
    if 0 < share < 0.05 or 99.95 <= share < 100:
        return "<0.1%" if share < 1 else ">99.9%"
    return f"{share:.1f}%".replace(".0%", "%")


def _floored(radius: float) -> str:
    """Five decimals, and never more than was proved."""
    with localcontext(rounding=ROUND_FLOOR):
        return f"{Decimal(repr(radius)):.5f}"


def _scales_are_ranges(features: list[Json]) -> bool:
    numbers = [feature for feature in features if "values" not in feature]
    return bool(numbers) and all("range" in feature and not feature.get("noise") for feature in numbers)
