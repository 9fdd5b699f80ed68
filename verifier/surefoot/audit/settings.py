"""What an audit is asked to do."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from surefoot.audit.item import Item, Json, Kind
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import Noise
from surefoot.errors import InputError, suggestion
from surefoot.explain.options import DEFAULT_TIMEOUT, Options, amount, choice
from surefoot.explain.radius import DEFAULT_TOLERANCE


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """`timeout` is in seconds for all of one row's work, and `tolerance` is the width of a radius's bracket.

    Without a `kind`, each explanation is what its file says, or else a counterfactual. With `trust_units`, values
    that look wrongly scaled are judged all the same.
    """

    delta: float
    kind: Kind | None = None
    repair: bool = False
    by: str | None = None
    target: str | None = None
    noise: Noise = "all"
    engine: Literal["auto", "milp"] = "auto"
    solver: Literal["highs", "gurobi", "pulp"] = "highs"
    timeout: float | None = DEFAULT_TIMEOUT
    tolerance: float = DEFAULT_TOLERANCE
    trust_units: bool = False

    def __post_init__(self) -> None:
        self.options(self.timeout)
        if self.kind is not None:
            choice("kind", self.kind, ("counterfactual", "semifactual"))
        if not isinstance(self.by, str | None):
            raise InputError(f"by must be the name of a column, not {self.by!r:.80}.", "by")
        plain = {
            "delta": amount("delta", self.delta),
            "tolerance": amount("tolerance", self.tolerance, positive=True),
            "timeout": None if self.timeout is None or self.timeout == math.inf else float(self.timeout),
            "target": None if self.target is None else str(self.target),
            "repair": bool(self.repair),
            "trust_units": bool(self.trust_units),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    def options(self, seconds: float | None) -> Options:
        return Options(seconds, self.engine, self.solver, certificate=True, noise=self.noise)

    def check_against(self, classifier: Classifier) -> None:
        """Raise, once, what would otherwise be the error of every row."""
        if self.target is not None:
            classifier.class_index(self.target)

    def check_items(self, items: Iterable[Item]) -> None:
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

    def to_dict(self) -> Json:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: Json) -> AuditSettings:
        return cls(**fields)


def settings_from(given: Json) -> AuditSettings:
    """Settings from keyword arguments, naming the nearest valid one for any that is unknown."""
    known = AuditSettings.__dataclass_fields__
    for name in given.keys() - known.keys():
        raise InputError(f"An audit has no option {name!r}.{suggestion(name, known)}", name)
    return AuditSettings(**given)
