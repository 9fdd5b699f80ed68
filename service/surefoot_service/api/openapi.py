"""What holds for all routes, added to the OpenAPI document once: errors are problem details, and keys are bearers."""

from fastapi import FastAPI

from surefoot_service.api.access import role_needed
from surefoot_service.api.problems import PROBLEM_JSON, ProblemDetails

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
            if role_needed(method.upper(), path):
                operation["security"] = [{"key": []}, {}]
