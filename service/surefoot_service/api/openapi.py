"""What holds for all routes, added to the OpenAPI document once: errors are problem details, and keys are bearers."""

from typing import Any

from fastapi import FastAPI

from surefoot.jobs.options import Options
from surefoot.jobs.points import Check
from surefoot.run.calls import answer_one
from surefoot_service.api.access import role_needed
from surefoot_service.api.context import Context
from surefoot_service.api.examples import applicant
from surefoot_service.api.problems import PROBLEM_JSON, ProblemDetails
from surefoot_service.work import views

DESCRIPTION = """Plans that are proved to get an applicant approved, even when each target is missed by a little.

Start with **POST /v1/generate**: its examples run as they stand. Every answer is proved, refuted or `unknown`.
If this server has API keys, enter yours under **Authorize**."""


def complete_openapi(app: FastAPI) -> None:
    """FastAPI keeps the document that it built, so it can be edited in place."""
    document = app.openapi()
    schemas = document["components"]["schemas"]
    schemas["ProblemDetails"] = ProblemDetails.model_json_schema()
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    content = {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {"description": "The request was refused.", "content": content}
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                _copy_examples(body, schemas)
            if role_needed(method.upper(), path):
                operation["security"] = [{"key": []}, {}]


async def add_example_certificate(app: FastAPI) -> None:
    """An example for /v1/verify has to be a true certificate, and only a worker can make one."""
    service: Context = app.state.context
    job = Check(point=applicant(), delta=0.001, target="Bad", options=Options(certificate=True))
    result = await service.read(answer_one, [await service.model("heloc")], job, views.row, field="model")
    example = {"summary": "A refusal that is robust", "value": {"model": "heloc", "certificate": result["certificate"]}}
    body = app.openapi()["paths"]["/v1/verify"]["post"]["requestBody"]
    body["content"]["application/json"]["examples"] = {"robust": example}


def _copy_examples(body: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Some tools look for examples beside the body, and others in its schema."""
    if "examples" in body and (reference := body["schema"].get("$ref")):
        schemas[reference.split("/")[-1]]["examples"] = [example["value"] for example in body["examples"].values()]
