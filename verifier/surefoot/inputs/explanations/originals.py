"""The applicants whom the explanations are for, to be looked up by id, by position or by their values."""

from dataclasses import replace
from pathlib import Path

from surefoot.errors import InputError
from surefoot.features.feature import Point
from surefoot.features.file import FeatureSet
from surefoot.features.points import named_after
from surefoot.inputs.explanations.rounding import as_float32, fingerprint
from surefoot.inputs.explanations.scaling import looks_scaled
from surefoot.inputs.scratch import Scratch
from surefoot.inputs.tables import Row, read_rows


class Originals:
    """`features` have the table's names, if they had none. `example` is the first point."""

    def __init__(self, features: FeatureSet, trust_units: bool) -> None:
        self.features, self.trust_units = features, trust_units
        self.example: Point | None = None
        self.count = 0
        self._rows = Scratch()

    def read(self, path: Path, encoding: str | None = None) -> None:
        scaled, error = 0, None
        for row in read_rows(path, self.features, path.name, encoding):
            self.count, error = row.number, error or row.error
            self._rows[f"row {row.number}"] = vars(row)
            earlier = None if self._rows.add(f"id {row.id}", row.number) else self.with_id(row.id)
            if earlier and earlier.point != row.point:
                clash = f"rows {earlier.number} and {row.number} of the originals share this id, and differ. Keep one."
                self._rows.add(f"clash {row.id}", clash)
            if row.point is not None:
                if self.example is None:
                    self.features, self.example = named_after(self.features, row.point), row.point
                for key in self._keys(row.point):
                    self._rows.add(f"values {key}", row.number)
                scaled += looks_scaled(self.features, row.point, None)
        if self.example is None:
            raise InputError(f"No original can be read. {error}")
        if scaled > self.count / 2 and not self.trust_units:
            raise InputError(
                f"{path.name}: its values look scaled. Give the originals in raw units, or say --trust-units."
            )

    def at(self, number: int | None) -> Row | None:
        fields = self._rows.get(f"row {number}")
        return fields and Row(**fields)

    def with_id(self, name: int | str) -> Row | None:
        row = self.at(self._rows.get(f"id {name}"))
        clash = self._rows.get(f"clash {name}")
        return replace(row, point=None, error=clash) if row and clash else row

    def with_values(self, point: Point, likely: int) -> Row | None:
        """Among applicants with the same values, the one at position `likely` comes first."""
        key, row = fingerprint(self.features, point), self.at(likely)
        if row and row.point and key in self._keys(row.point):
            return row
        return self.at(self._rows.get(f"values {key}"))

    def _keys(self, point: Point) -> set[str]:
        """A tool may have kept the applicant in float32."""
        cast = as_float32(point)
        return {fingerprint(self.features, one) for one in ([point] if cast == point else [point, cast])}

    def close(self) -> None:
        self._rows.close()
