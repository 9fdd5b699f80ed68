"""One input of a model, in the user's units and words."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias, cast

Value: TypeAlias = float | int | str | None
"""None is a missing value."""
Point: TypeAlias = dict[str, Value]
FeatureType: TypeAlias = Literal["real", "integer", "category", "ordinal"]
Change: TypeAlias = Literal["none", "up", "down", "any"]
Encoding: TypeAlias = Literal["one_hot", "one_hot_drop_first", "index"]

DUST = 1e-4
"""How far a number may be from a code, a whole number or the end of a range, and still count as it."""


@dataclass(frozen=True)
class Feature:
    """A `[[feature]]` table. The unit of an ordinal, in `max_change` and `cost`, is one level.

    `plan_range` and `plan_values` narrow where a plan may move the feature. Unlike `range` and `values`, they have no
    bearing on noise, cost or feasibility. `missing` is None where the file leaves it to the graph. `filler` comes from
    the model, not the file: it is what stands for a missing value in vectors, where the feature may have one.
    """

    name: str
    label: str = ""
    type: FeatureType = "real"
    range: tuple[float, float] | None = None
    step: float | None = None
    values: tuple[str | int, ...] = ()
    codes: tuple[float, ...] = ()
    change: Change = "any"
    max_change: float | None = None
    noise: float | None = None
    cost: float | None = None
    offset: float = 0.0
    scale: float = 1.0
    encoding: Encoding | None = None
    plan_range: tuple[float, float] | None = None
    plan_values: tuple[str | int, ...] | None = None
    missing: bool | None = None
    protected: bool = False
    with_time: float | None = None
    filler: float | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not self.label:
            object.__setattr__(self, "label", self.name)
        if self.protected:
            object.__setattr__(self, "change", "none")

    @cached_property
    def is_number(self) -> bool:
        return self.type in ("real", "integer")

    @property
    def hot(self) -> Sequence[int] | None:
        """The levels that have an input of their own, where it is one-hot encoded outside the graph."""
        first = {"one_hot": 0, "one_hot_drop_first": 1}.get(self.encoding or "")
        return None if first is None else range(first, len(self.values))

    @property
    def width(self) -> int:
        """How many of the model's inputs it takes."""
        return 1 if self.hot is None else len(self.hot)

    @cached_property
    def levels(self) -> Mapping[Value, int]:
        """The position of each of `values`."""
        return {value: level for level, value in enumerate(self.values)}

    @cached_property
    def noise_scale(self) -> float:
        """The s of the noise box: noise of size δ moves the value by up to δ·s."""
        if not self.is_number:
            return 0.0
        if self.noise is not None:
            return self.noise
        return self.range[1] - self.range[0] if self.range else 1.0

    @cached_property
    def unit_cost(self) -> float:
        """The cost of one unit of a number, one level of an ordinal, or a new category."""
        if self.cost is not None:
            return self.cost
        if self.type == "ordinal":
            return 1 / max(len(self.values) - 1, 1)
        return 1 / (self.range[1] - self.range[0]) if self.range and self.range[0] < self.range[1] else 1.0

    @cached_property
    def grid(self) -> tuple[float, float] | None:
        """(anchor, spacing) when the feature takes only the values anchor + k·spacing.

        A `step` counts from the low end of the range, or from 0 where there is no range.
        """
        if self.step is not None:
            return (self.range[0] if self.range else 0.0, self.step)
        return (0.0, 1.0) if self.type == "integer" else None

    def holds_code(self, value: Value) -> bool:
        """Whether `value` means "no data"."""
        if value is None or isinstance(value, str) or not self.codes or value > self._last_code + 2 * DUST:
            return value is None
        return any(abs(value - code) <= DUST for code in self.codes)

    @cached_property
    def _last_code(self) -> float:
        return max(self.codes)

    def number(self, value: Value) -> float:
        """A numeric feature's value as vectors hold it."""
        return float(cast(float, self.filler) if value is None else value)

    def on_grid(self, value: float) -> float:
        """The value of the grid nearest to `value`, in decimal arithmetic: 0.3 and not 0.30000000000000004."""
        if self.step is None or self.grid is None:
            return float(round(value)) if self.type == "integer" else value
        anchor, spacing = map(as_printed, self.grid)
        return float(anchor + round((Fraction(value) - anchor) / spacing) * spacing)

    def typed(self, value: float) -> float | int:
        """A number as points hold it: an int where an integer feature has a whole value."""
        value = float(value)
        return int(value) if self.type == "integer" and value.is_integer() and abs(value) <= 2**53 else value


def as_printed(number: float) -> Fraction:
    """The decimal that a float prints as, exactly."""
    return Fraction(repr(float(number)))


def shown(value: object) -> str:
    """A value as messages quote it: short, and with control characters escaped."""
    try:
        text = f"{value:.12g}" if isinstance(value, float) else repr(value)
    except (ValueError, RecursionError):
        return "something too large to show"
    return text if len(text) <= 80 else text[:77] + "..."


def folded(name: str) -> str:
    """A name or word without the differences of letter case, spacing (an underscore is a space) and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").split()).casefold()
