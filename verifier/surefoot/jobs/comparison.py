"""What a comparison of two models is asked to do, and its job for one applicant."""

import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.explain.results import CheckResult, Result
from surefoot.features.feature import Point
from surefoot.inputs.applicants import Applicant, Applicants, read_applicants
from surefoot.inputs.explanations.item import Json
from surefoot.jobs.options import amount
from surefoot.jobs.points import Check
from surefoot.jobs.recorded import PeopleSettings, PersonRow, fields_of
from surefoot.records.checker import decision_of
from surefoot.records.comparison.record import SIDES, holds, outcome_of


@dataclass(frozen=True, kw_only=True)
class ComparisonSettings(PeopleSettings):
    """Without a `delta`, decisions are only counted."""

    delta: float | None = None

    record = "comparison"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.settle(delta=None if self.delta is None else amount("delta", self.delta))

    def read(
        self, model: Classifier, sources: Mapping[str, Any], encoding: str | None, max_rows: int | None = None
    ) -> AbstractContextManager[Applicants]:
        return read_applicants(model, sources["points"], self.by, encoding, max_rows)

    def job(self, item: Json | None = None) -> "ComparisonRow":
        return ComparisonRow(settings=self, item=Applicant(**item or {}))


@dataclass(frozen=True, kw_only=True)
class ComparisonRow(PersonRow[ComparisonSettings]):
    """The models are the old and the new one. A decision that they share is checked in each, until one refutes it."""

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        if self.settings.delta is not None:
            Check(delta=0, options=self.settings.options).warm_up(model, *others)

    def judged(self, models: Sequence[Classifier], point: Point, lost: str | None) -> tuple[Json, Mapping[str, Result]]:
        settings, start, checks = self.settings, time.monotonic(), dict[str, CheckResult]()
        old, new = (decision_of(model, point) for model in models)
        row = {"outcome": outcome_of(old, new, str(settings.target)), "old": old, "new": new}
        if row["outcome"] != "same" or settings.delta is None:
            return row | {"holds": None, "checks": {}}, {}
        for side, model, share in zip(SIDES, models, (0.5, 1.0), strict=True):
            job = Check(point=point, delta=settings.delta, target=old, options=settings.left(start, share))
            checks[side] = job.unknown(lost, model) if lost else job.answer(model)
            if checks[side].verdict == "not_robust":
                break
        found = {side: fields_of(check) for side, check in checks.items()}
        return row | {"holds": holds(found), "checks": found}, checks
