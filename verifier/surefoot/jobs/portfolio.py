"""What a portfolio is asked to do, and its job for one applicant."""

import hashlib
import time
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.results import PlanResult, Result
from surefoot.features.feature import Point
from surefoot.inputs.applicants import Applicant, Applicants, read_applicants
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.people import peers_of
from surefoot.jobs.options import Options, amount, count
from surefoot.jobs.plans import Frontier, Generate
from surefoot.jobs.reasons import Protected
from surefoot.jobs.recorded import PeopleSettings, PersonRow, fields_of
from surefoot.records.audit.summary import DELTA_WHEN_ZERO
from surefoot.records.checker import decision_of
from surefoot.records.portfolio.record import sampled_ranks

CURVE = (0, 0.5, 1, 1.5, 2, 3)
"""The multiples of δ at which the curve is drawn by default."""

MAX_CURVE = 20
PROTECTED_SHARE = 0.2
"""The most of a row's time that the question about protected features may take."""


@dataclass(frozen=True, kw_only=True)
class PortfolioSettings(PeopleSettings):
    """The curve is of `sample` refused people, at `delta` and at `deltas`. The rest are as for `Generate`."""

    delta: float
    deltas: Sequence[float] | None = None
    sample: int | None = None
    optimal: bool = False
    like: bool = False
    within: float | None = None
    max_changes: int | None = None
    drift: float = 0.0

    record = "portfolio"

    def __post_init__(self) -> None:
        self.settle(drift=amount("drift", self.drift), optimal=bool(self.optimal))
        super().__post_init__()
        plan = Generate(delta=amount("delta", self.delta), **self.asked)
        usual = (
            float(f"{(self.delta or DELTA_WHEN_ZERO) * part:.12g}") for part in CURVE if part != 1 or not self.delta
        )
        deltas = {amount("deltas", one) for one in (usual if self.deltas is None else self.deltas)} - {plan.delta}
        if len(deltas) > MAX_CURVE:
            raise InputError(f"deltas may list at most {MAX_CURVE} values, not {len(deltas)}.", "deltas")
        sample = None if self.sample is None else count("sample", self.sample, 10**9, least=0)
        self.settle(
            delta=plan.delta, deltas=sorted(deltas), sample=sample, within=plan.within, max_changes=plan.max_changes
        )

    @property
    def options(self) -> Options:
        return replace(super().options, drift=self.drift)

    @property
    def asked(self) -> Json:
        """What the searches at every δ share."""
        return {name: getattr(self, name) for name in ("target", "optimal", "like", "within", "max_changes", "options")}

    def for_models(self, model: Classifier, *others: Classifier) -> Self:
        settings = super().for_models(model, *others)
        Generate(delta=self.delta, **settings.asked).check_against(model)
        return settings

    @contextmanager
    def read(
        self, model: Classifier, sources: Mapping[str, Any], encoding: str | None, max_rows: int | None = None
    ) -> Iterator[Applicants]:
        with read_applicants(model, sources["points"], self.by, encoding, max_rows) as people:
            refused = array("q", (one.row for one in people.after(0) if self._refused(model, one)))
            for rank in sampled_ranks(len(refused), self.sample):
                people.sample(refused[rank])
            if self.like or self.within is not None:  # So that an interrupted run does not go on among other peers.
                peers = peers_of(model, model.class_index(str(self.target))).values
                people.inputs["like"] = {
                    "name": "the peers' values",
                    "sha256": hashlib.sha256(peers.tobytes()).hexdigest(),
                }
            yield people

    def job(self, item: Json | None = None) -> "PortfolioRow":
        return PortfolioRow(settings=self, item=Applicant(**item or {}))

    def _refused(self, model: Classifier, person: Applicant) -> bool:
        with suppress(InputError):
            return person.point is not None and decision_of(model, person.point) != self.target
        return False


@dataclass(frozen=True, kw_only=True)
class PortfolioRow(PersonRow[PortfolioSettings]):
    """The further models are later ones. The curve gets the time that the plan leaves."""

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        Generate(delta=0, **self.settings.asked).warm_up(model)

    def judged(self, models: Sequence[Classifier], point: Point, lost: str | None) -> tuple[Json, Mapping[str, Result]]:
        settings, model, start, results = self.settings, models[0], time.monotonic(), dict[str, Result]()

        def ask(job: Any, share: float = 1.0) -> Any:
            timed = replace(job, options=replace(job.options, timeout=settings.left(start, share).timeout))
            return job.unknown(lost) if lost else timed.answer(model)

        def plan_fields(plan: PlanResult, delta: float) -> Json:
            later = plan.point and [decision_of(other, plan.point) == settings.target for other in models[1:]]
            return fields_of(plan) | {"target": settings.target, "delta": delta, "later": later}

        row: Json = {"outcome": "approved", "decision": decision_of(model, point)}
        row |= {"depends_on_protected": False, "protected": None}
        if any(feature.protected for feature in model.features.features):
            job = Protected(point=point, options=replace(settings, drift=0.0).options)
            results["protected"] = found = ask(job, PROTECTED_SHARE)
            shown = {name: getattr(found, name) for name in ("counterexample", "evidence", "reason")}
            row |= {"depends_on_protected": found.depends_on_protected, "protected": shown}
        if row["decision"] == settings.target:
            return row, results
        results["plan"] = plan = ask(Generate(point=point, delta=settings.delta, **settings.asked))
        row |= plan_fields(plan, settings.delta) | {"outcome": plan.status, "curve": [] if self.item.sampled else None}
        if self.item.sampled and (deltas := settings.deltas):
            curve = ask(Frontier(point=point, deltas=deltas, **settings.asked))
            plans = curve.plans or [PlanResult(status="unknown", reason=curve.reason)] * len(deltas)
            results |= {f"curve-{place}": one for place, one in enumerate(plans, 1)}
            row["curve"] = list(map(plan_fields, plans, deltas))
        return row, results
