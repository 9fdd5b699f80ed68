"""Answers as the JSON that routes return. Workers make it, so that the server only passes it on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.explain.policy.results import PolicyResult
from surefoot.explain.results import NoticeResult, Result
from surefoot.jobs import points
from surefoot.jobs.job import Job
from surefoot.jobs.plans import Generate
from surefoot.run.calls import View
from surefoot.run.models import ModelFiles, load

Json: TypeAlias = dict[str, Any]


def row(result: Result, job: Job[Any] | None = None, model: Classifier | None = None) -> Json:
    """The result's row, with each certificate beside the part that it is for."""
    own = result.to_dict() | {"certificate": result.certificate}
    for name in result._parts:
        if part := getattr(result, name):
            own[name] = row(part) if isinstance(part, Result) else list(map(row, part))
    return own


def with_letters(result: NoticeResult, job: Generate, model: Classifier | None) -> Json:
    """Each alternative gets a notice too, with the same decision and reasons."""
    from surefoot.reports.letter import written

    if model is None:
        return row(replace(result, withheld=result.reason))
    own = row(written(result, model, job.point))
    for plan, part in zip(result.alternatives or (), own.get("alternatives", ()), strict=True):
        notice = written(replace(result, **vars(plan)), model, job.point)
        part |= {"withheld": notice.withheld, "letter": notice.letter, "letter_html": notice.letter_html}
    return own


def with_drawings(result: PolicyResult, job: Job[Any], model: Classifier | None) -> Json:
    own = result.to_dict()
    for kind, tree in result.trees.items():
        own[kind] |= {"text": tree.to_text(), "svg": tree.to_svg()}
    return own


def decision(model: ModelFiles, point: Any) -> Json:
    return points.decide(load(model), point)


def check_job(models: Sequence[ModelFiles], job: Job[Any]) -> None:
    job.check_against(*map(load, models))


@dataclass(frozen=True, kw_only=True)
class Viewed(Job[Json]):
    """`job` with one row's `fields`, whose answer is its `view`."""

    job: Job[Any]
    view: View
    fields: Json = field(default_factory=dict)

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        self.job.warm_up(model, *others)

    def answer(self, model: Classifier, *others: Classifier) -> Json:
        job = replace(self.job, **self.fields)
        return self.view(job.answer(model, *others), job, model)

    def unknown(self, reason: str, model: Classifier | None = None) -> Json:
        job = replace(self.job, **self.fields)
        return self.view(job.unknown(reason, model), job, model)
