"""What every kind of record is asked with, and what each of its rows gives."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field, replace
from time import monotonic
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from surefoot.choices import DEFAULT_TIMEOUT, Engine, Noise, Solver
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.results import Result
from surefoot.features import fields
from surefoot.features.feature import Point, folded
from surefoot.inputs.applicants import Applicant
from surefoot.inputs.explanations.item import Json
from surefoot.jobs.job import Job, wanted_class
from surefoot.jobs.options import Options
from surefoot.records.folder import certificate_text

MAX_COLUMNS = 20


@dataclass(frozen=True)
class Finding:
    """A row of results.jsonl, and its certificates by part.

    They are their files' bytes. The worker makes those, which spares the one writer.
    """

    result: Json
    certificates: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Json, certificates: Mapping[str, Json | None]) -> "Finding":
        return cls(result, {part: certificate_text(one) for part, one in certificates.items() if one})


def fields_of(result: Result) -> Json:
    """A result as a part of a row, which has the id."""
    return {name: value for name, value in result.to_dict().items() if name != "id"}


class Items(Protocol):
    """What a record has a row for, each a dataclass. `inputs` has the files' hashes, and `notes` are for the user."""

    @property
    def inputs(self) -> Json: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def target_range(self) -> Any: ...

    def __len__(self) -> int: ...

    def after(self, done: int) -> Iterator[Any]: ...


@dataclass(frozen=True, kw_only=True)
class RecordSettings(ABC):
    """Plain JSON, as a manifest holds it. `timeout` is in seconds for all of one row's work."""

    target: str | None = None
    noise: Noise = "all"
    engine: Engine = "auto"
    solver: Solver = "highs"
    timeout: float | None = DEFAULT_TIMEOUT
    target_range: Any = None

    record: ClassVar[str]

    def __post_init__(self) -> None:
        _ = self.options
        timeout = None if self.timeout is None or self.timeout == math.inf else float(self.timeout)
        self.settle(timeout=timeout, target=None if self.target is None else str(self.target))
        self.settle(target_range=_ends(self.target_range))

    def settle(self, **plain: object) -> None:
        vars(self).update(plain)

    @property
    def options(self) -> Options:
        return Options(self.timeout, True, self.noise, self.engine, self.solver)

    def left(self, start: float, share: float = 1.0) -> Options:
        """With a share of the time that remains to a row."""
        return replace(self.options, timeout=share * max(self.options.seconds - (monotonic() - start), 0.0))

    def to_dict(self) -> Json:
        return {name: value for name, value in asdict(self).items() if value or name != "target_range"}

    def aimed(self, model: Classifier) -> Classifier:
        """The model that the rows are about. Most records get theirs with the range already set."""
        return model

    def for_items(self, items: Items) -> Self:
        """With the range that the items were made for, unless there is one already."""
        return replace(self, target_range=self.target_range or items.target_range)

    def for_models(self, model: Classifier, *others: Classifier) -> Self:
        """With what the models decide filled in. Raises, once, what would otherwise be the error of every row."""
        if self.target is not None:
            self.aimed(model).class_index(self.target)
        return self

    @abstractmethod
    def read(
        self, model: Classifier, sources: Mapping[str, Any], encoding: str | None, max_rows: int | None = None
    ) -> AbstractContextManager[Items]: ...

    @abstractmethod
    def job(self, item: Json | None = None) -> Job[Finding]:
        """For the item with these fields; or without one, to show a runner what the jobs are like."""


def _ends(given: Any) -> list[float | None] | None:
    """A range as JSON holds it. A form sends it as text, such as "900 inf" or "[900, null]"."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = [None if end == "null" else float(end) for end in re.findall(r"[^\s,\[\]]+", given)]
    ends = None if given is None else fields.read(fields.OpenInterval, "target_range", given)
    return ends and [end if math.isfinite(end) else None for end in ends]


@dataclass(frozen=True, kw_only=True)
class PeopleSettings(RecordSettings):
    """For a record with a row for each applicant, grouped by each column in `by`."""

    by: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        by = [self.by] if isinstance(self.by, str) else self.by or []
        if not isinstance(by, Sequence) or len(by) > MAX_COLUMNS or not all(isinstance(one, str) for one in by):
            raise InputError(f"by must name at most {MAX_COLUMNS} columns, not {self.by!r:.80}.", "by")
        self.settle(by=list(dict.fromkeys(by)))

    def for_models(self, model: Classifier, *others: Classifier) -> Self:
        model.require_classes()
        target = model.classes[wanted_class(model, self.target, f"A {self.record} needs")]
        for each in (model, *others):
            each.class_index(target)
            if set(each.classes) != set(model.classes):
                raise InputError(
                    f"{each.file.name} has other classes than {model.file.name}. Name them alike.", "features"
                )
            lacking = [name for name in each.features.names if folded(name) not in map(folded, model.features.names)]
            if lacking and not each.features.unnamed:
                raise InputError(
                    f"{each.file.name} takes {lacking[0]!r}, which {model.file.name} does not.", "features"
                )
        return replace(self, target=target)


_Settings = TypeVar("_Settings", bound=PeopleSettings)


@dataclass(frozen=True, kw_only=True)
class PersonRow(Job[Finding], Generic[_Settings]):
    """One applicant's row. Bad input makes it `unreadable`."""

    settings: _Settings
    item: Applicant

    @property
    def seconds(self) -> float:
        return self.settings.options.seconds

    def answer(self, model: Classifier, *others: Classifier) -> Finding:
        self.warm_up(model, *others)
        return self._row((model, *others), None)

    def unknown(self, reason: str, model: Classifier | None = None) -> Finding:
        assert model is not None
        return self.give_up(reason, model)

    def give_up(self, reason: str, model: Classifier, *others: Classifier) -> Finding:
        return self._row((model, *others), reason)

    @abstractmethod
    def judged(self, models: Sequence[Classifier], point: Point, lost: str | None) -> tuple[Json, Mapping[str, Result]]:
        """The row's own fields, and its results by part. If the work was `lost`, no search is made."""

    def _row(self, models: Sequence[Classifier], lost: str | None) -> Finding:
        item, start = self.item, monotonic()
        row: Json = {"id": item.id, "row": item.row, "outcome": "unreadable", "groups": item.groups}
        try:
            if item.point is None:
                raise InputError(item.error or "")
            own, results = self.judged(models, item.point, lost)
        except InputError as error:
            return Finding(row | {"error": item.error or f"row {item.row}: {error}", "seconds": 0.0})
        row |= own | {"original": item.point, "seconds": monotonic() - start}
        return Finding.of(row, {part: result.certificate for part, result in results.items()})
