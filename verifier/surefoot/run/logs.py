"""Events for the `surefoot` logger. Applicants' values stay out: no exception's message is ever logged."""

import logging
import traceback
from typing import Any

logger = logging.getLogger("surefoot")
logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, **fields: Any) -> None:
    logger.log(level, event, extra={"fields": fields})


def log_failure(event: str, error: BaseException, **fields: Any) -> None:
    log(event, logging.ERROR, **fields, **whereabouts(error))


def whereabouts(error: BaseException) -> dict[str, Any]:
    """The type of an exception and where it was raised, in a worker too. Its message could quote a value."""
    frames = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    return {"error": type(error).__name__, "stack": frames + getattr(error, "worker_stack", [])}
