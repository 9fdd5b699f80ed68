"""What an audit is asked to do."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from surefoot.choices import DEFAULT_TIMEOUT, DEFAULT_TOLERANCE, Engine, Kind, Noise, Solver
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.inputs.explanations.item import Item, Json
from surefoot.jobs.options import Options, amount, choice

if TYPE_CHECKING:
    from surefoot.inputs.explanations.read import Explanations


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
    engine: Engine = "auto"
    solver: Solver = "highs"
    timeout: float | None = DEFAULT_TIMEOUT
    tolerance: float = DEFAULT_TOLERANCE
    trust_units: bool = False
    target_range: Any = None

    def __post_init__(self) -> None:
        _ = self.options
        if self.kind is not None:
            choice("kind", self.kind, Kind)
        if not isinstance(self.by, str | None):
            raise InputError(f"by must be the name of a column, not {self.by!r:.80}.", "by")
        plain = {
            "delta": amount("delta", self.delta),
            "tolerance": amount("tolerance", self.tolerance, positive=True),
            "timeout": None if self.timeout is None or self.timeout == math.inf else float(self.timeout),
            "target": None if self.target is None else str(self.target),
            "target_range": _ends(self.target_range),
            "repair": bool(self.repair),
            "trust_units": bool(self.trust_units),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @property
    def options(self) -> Options:
        return Options(self.timeout, True, self.noise, self.engine, self.solver)

    def check_against(self, classifier: Classifier) -> None:
        """Raise, once, what would otherwise be the error of every row."""
        if self.target is not None:
            classifier.aimed(self.target_range).class_index(self.target)

    def for_items(self, items: "Explanations") -> "AuditSettings":
        """The settings with the range that the explanations were made for, unless they were given another."""
        items.classifier.require_classes()
        self._check_originals(items)
        return replace(self, target_range=self.target_range or items.target_range)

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

    def to_dict(self) -> Json:
        return {name: value for name, value in asdict(self).items() if value or name != "target_range"}


def _ends(given: Any) -> list[float | None] | None:
    """A range as JSON holds it. A form sends it as text, such as "900 inf" or "[900, null]"."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = [None if end == "null" else float(end) for end in re.findall(r"[^\s,\[\]]+", given)]
    ends = None if given is None else fields.read(fields.OpenInterval, "target_range", given)
    return ends and [end if math.isfinite(end) else None for end in ends]
