"""Finds explanations that were given to more than one applicant."""

from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.item import Item
from surefoot.inputs.explanations.rounding import fingerprint
from surefoot.inputs.scratch import Scratch


class Twins:
    """Applicants are told apart by their values, or by their ids where those are not known."""

    def __init__(self) -> None:
        self._seen = Scratch()
        self._applicants = 0

    def add(self, features: FeatureSet, item: Item) -> str | None:
        """Count an explanation, and give the key that `sharing` takes for it."""
        if item.point is None:
            return None
        key = fingerprint(features, item.point)
        person = f"id {item.id}" if item.original is None else fingerprint(features, item.original)
        self._applicants += self._seen.add(f"person {person}")
        if self._seen.add(f"{key} for {person}"):
            self._seen[key] = self._seen.get(key, 0) + 1
        return key

    def sharing(self, key: str | None) -> tuple[int, bool]:
        """How many applicants were given it; and whether those are several, and most of all who were given any."""
        count = 0 if key is None else self._seen[key]
        return count, count > max(1, self._applicants / 2)

    def close(self) -> None:
        self._seen.close()
