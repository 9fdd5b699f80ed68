"""The examples on /docs. They use the bundled model and its first invented applicant, so they work as they stand."""

import csv
from functools import cache
from typing import Any

from fastapi import Body

from surefoot_models import locate
from surefoot_service.work.descriptions import EXAMPLES_TABLE


@cache
def applicant() -> dict[str, int]:
    with locate("heloc")[0].with_name(EXAMPLES_TABLE).open(encoding="utf-8", newline="") as table:
        return {name: int(value) for name, value in next(csv.DictReader(table)).items() if name != "id"}


def examples(summaries: dict[str, dict[str, Any]]) -> Any:
    """The declaration of a body, with an example for each summary and its options."""
    return Body(
        openapi_examples={
            summary: {"summary": summary, "value": {"model": "heloc", **options, "point": applicant()}}
            for summary, options in summaries.items()
        }
    )
