"""What an audit is asked to do."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from surefoot.choices import DEFAULT_TOLERANCE, Kind
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.inputs.explanations.item import Item, Json
from surefoot.jobs.job import Job
from surefoot.jobs.options import amount, choice
from surefoot.jobs.recorded import Finding, Items, RecordSettings


@dataclass(frozen=True, kw_only=True)
class AuditSettings(RecordSettings):
    """`tolerance` is the width of a radius's bracket.

    Without a `kind`, each explanation is what its file says, or else a counterfactual. With `trust_units`, values
    that look wrongly scaled are judged all the same.
    """

    delta: float
    kind: Kind | None = None
    repair: bool = False
    by: str | None = None
    tolerance: float = DEFAULT_TOLERANCE
    trust_units: bool = False

    record = "audit"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind is not None:
            choice("kind", self.kind, Kind)
        if not isinstance(self.by, str | None):
            raise InputError(f"by must be the name of a column, not {self.by!r:.80}.", "by")
        self.settle(delta=amount("delta", self.delta), tolerance=amount("tolerance", self.tolerance, positive=True))
        self.settle(repair=bool(self.repair), trust_units=bool(self.trust_units))

    @contextmanager
    def read(
        self, model: Classifier, sources: Mapping[str, Any], encoding: str | None, max_rows: int | None = None
    ) -> Iterator[Items]:
        from surefoot.inputs.explanations.read import read_explanations

        reading: Json = {"kind": self.kind, "by": self.by, "trust_units": self.trust_units, "max_rows": max_rows}
        with read_explanations(self.aimed(model), **sources, **reading, encoding=encoding) as items:
            items.classifier.require_classes()
            self._check_originals(items)
            yield items

    def aimed(self, model: Classifier) -> Classifier:
        """The range may only show once the explanations are read, when the workers have their models already."""
        return model.aimed(self.target_range)

    def job(self, item: Json | None = None) -> Job[Finding]:
        from surefoot.jobs.audit.row import AuditRow

        return AuditRow(settings=self, item=Item(**item or {"id": 0, "row": 0}))

    def _check_originals(self, items: Iterable[Item]) -> None:
        """Raise if the audit needs originals, and no explanation has one."""
        needs = None
        for item in items:
            if item.original is not None:
                return
            if item.kind == "semifactual" and not (self.target or item.target):
                needs = "A semi-factual keeps its applicant's class"
        needs = "A repair starts from the applicant" if self.repair else needs
        needs = "Noise 'changed' must know what changed" if self.noise == "changed" else needs
        if needs:
            raise InputError(f"{needs}, so the audit needs the originals. Give them with --originals.", "originals")
