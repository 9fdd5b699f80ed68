"""What workers run for single requests. The server imports this module too, so heavy imports stay inside functions."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from surefoot.errors import InputError
from surefoot_service.jobs.catalog import ModelRef

if TYPE_CHECKING:
    from surefoot import Model
    from surefoot.explain.results import Result

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]


def warm_up() -> None:
    """Load all that a check, a radius or a plan may need, so that no request's clock runs meanwhile."""
    from surefoot.engine import solve
    from surefoot.explain import plans

    for module in ("highspy", "surefoot.model", "surefoot.audit.letter"):
        import_module(module)
    solve.warm_up()
    plans.warm_up()


def preload(_task: object, *models: ModelRef) -> None:
    """Load the models. Receiving the task has already imported its module."""
    for model in models:
        model.load()


def on_model(task: Callable[..., T], model: ModelRef, *arguments: Any) -> T:
    return task(model.load(), *arguments)


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Put bad input down to one of the request's uploads."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error), field) from None


def check(model: Model, timeout: float, point: Any, options: Json) -> Json:
    return _row(model.check(point, timeout=timeout, **options))


def radius(model: Model, timeout: float, point: Any, options: Json) -> Json:
    return _row(model.radius(point, timeout=timeout, **options))


def generate(model: Model, timeout: float, point: Any, also: tuple[ModelRef, ...], letter: bool, options: Json) -> Json:
    result = model.generate(point, timeout=timeout, also=[ref.load() for ref in also], **options)
    row = _row(result)
    if letter:
        from surefoot.audit.letter import letter as write_letter

        classifier, original = model.classifier.read(point)
        for plan, part in zip([result, *(result.alternatives or ())], [row, *row.get("alternatives", ())], strict=True):
            if plan.status == "found":
                part["letter"] = write_letter(classifier, original, plan, noise=options["noise"])
    return row


def frontier(model: Model, timeout: float, point: Any, also: tuple[ModelRef, ...], options: Json) -> Json:
    started = time.perf_counter()
    plans = model.frontier(point, timeout=timeout, also=[ref.load() for ref in also], **options)
    return {"plans": [_row(plan) for plan in plans], "seconds": time.perf_counter() - started}


def decide(model: ModelRef, point: Any) -> Json:
    from surefoot.features.points import problems

    classifier, point = model.load().classifier.read(point)
    decided, faults = classifier.decide(point), problems(classifier.features, point)
    return {
        "class": None if decided is None else classifier.classes[decided],
        "favourable": None if classifier.favourable is None else decided == classifier.favourable,
        "feasible": not faults,
        "problems": faults,
    }


def _row(result: Result) -> Json:
    """The result's row, with each certificate beside the part that it is for."""
    row = result.to_dict() | {"certificate": result.certificate}
    if bracket := getattr(result, "radius", None):
        row["radius"] = _row(bracket)
    if alternatives := getattr(result, "alternatives", None):
        row["alternatives"] = [_row(alternative) for alternative in alternatives]
    return row
