"""The examples on /docs. They use the bundled model and its first invented applicant, so they work as they stand."""

import csv
from functools import cache
from typing import Any

from fastapi import Body
from fastapi.responses import StreamingResponse

from surefoot_models import locate
from surefoot_service.work.descriptions import EXAMPLES_TABLE

JSON_LINES = "application/x-ndjson"


@cache
def applicant() -> dict[str, int]:
    with locate("heloc")[0].with_name(EXAMPLES_TABLE).open(encoding="utf-8", newline="") as table:
        return {name: int(value) for name, value in next(csv.DictReader(table)).items() if name != "id"}


def examples(bodies: dict[str, dict[str, Any]], **shared: Any) -> Any:
    """The declaration of a body, with an example for each summary: its own options, and the `shared` ones."""
    return Body(openapi_examples={words: {"summary": words, "value": own | shared} for words, own in bodies.items()})


def answers(result: type) -> dict[str, Any]:
    """Documents a route's result without passing it through pydantic, which would drop what it does not know."""
    return {"response_model": None, "responses": {200: {"model": result}}}


def download(media_type: str) -> dict[str, Any]:
    return {"response_class": StreamingResponse, "responses": {200: {"content": {media_type: {}}}}}
