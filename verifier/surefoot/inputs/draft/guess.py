"""From what a column holds to a `[[feature]]` table."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import folded, shown
from surefoot.features.points import NUMBER
from surefoot.inputs.draft.columns import Input
from surefoot.inputs.draft.survey import KEPT_AT_EACH_END, MAX_WORDS, Summary

_NO_DATA = re.compile(r"\?|nan|n/a|null|unknown|missing")
_USUAL_CODE = re.compile(r"-?9{2,}[789]?|-9")


@dataclass(frozen=True)
class Guess:
    """The keys of a feature's table, with comments on some of them."""

    keys: dict[str, Any]
    comments: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def set(self, key: str, value: Any, comment: str) -> None:
        self.keys[key], self.comments[key] = value, comment


def guess_feature(one: Input, coded: bool = False, table_codes: Set[float] = frozenset()) -> Guess:
    """With `coded`, the column's whole numbers stand for categories. `table_codes` are those that any column shows."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z0-9])(?=[A-Z][a-z])|_", " ", one.name).split()
    keys = {"name": one.name, "label": " ".join(w if w.isupper() else w.lower() for w in words) or one.name}
    if one.column.bits == 1:
        return Guess(keys | {"type": "integer", "range": [0, 1], "noise": 0, "cost": 1, "change": "any"})
    if coded:
        values = sorted({int(float(word)) for word in one.summary.words if NUMBER.fullmatch(word)})
        why = {"type": "a guess: the model tests these numbers for equality"}
        return Guess(keys | {"type": "category", "values": values, "change": "any"}, why)
    return _category(one, keys) if one.column.categories or one.encoding else _number(one, keys, table_codes)


def _category(one: Input, keys: dict[str, Any]) -> Guess:
    seen = {folded(word).removesuffix(".0") for word in one.summary.words}
    if not one.column.categories and not 0 < len(seen) <= MAX_WORDS:
        raise InputError(f"the column {one.name} is empty, or has over {MAX_WORDS:,} different words. Is it an input?")
    values = list(one.column.categories or sorted(one.summary.words))
    known = {value: folded(str(value)).removesuffix(".0") for value in values}
    strangers = sorted(seen - set(known.values()))
    warnings = [f"{one.name} holds {shown(strangers)}, which the model does not know."] if strangers else []
    keys |= {"type": "category", "values": values} | ({"encoding": one.encoding} if one.encoding else {})
    guess = Guess(keys | {"change": "any"}, warnings=warnings)
    usual = [value for value, word in known.items() if word in seen and not _NO_DATA.fullmatch(word)]
    if 0 < len(usual) < len(values) and len(seen) <= MAX_WORDS:
        guess.set("plan_values", usual, "a guess: without those that mean no data, or that no row has")
    return guess


def _number(one: Input, keys: dict[str, Any], table_codes: Set[float]) -> Guess:
    summary = one.summary
    if not summary.numbers:
        holds = f"words such as {shown(summary.example_text)}" if summary.texts else "no numbers"
        raise InputError(f"the model takes a number for {summary.name}, but that column holds {holds}.")
    codes = likely_codes(summary, table_codes)
    amounts = [value for value in summary.ends if value not in codes]
    guess = Guess(keys | {"type": "integer" if summary.whole else "real", "range": [min(amounts), max(amounts)]})
    if codes:
        guess.keys["codes"] = codes
        share = sum(summary.ends[code] for code in codes) / summary.numbers
        guess.comments["codes"] = f"a guess: {share:.1%} of the rows, apart from the rest. Remove any that are amounts"
    elif _zero_stands_apart(summary):
        guess.comments["range"] = (
            f"the next value after 0 is {shown(sorted(amounts)[1])}. If 0 means no data, add codes = [0]"
        )
    guess.keys["change"] = "any"
    if min(amounts) == max(amounts):
        guess.comments["range"] = "one value only in the data, so no noise and no change until this is widened"
    if taken := summary.blanks and one.column.missing:
        guess.set("missing", True, f"{summary.blanks:,} rows have no value, and the model takes that")
    if unread := summary.texts + (0 if taken else summary.blanks):
        example = f" (such as {shown(summary.example_text)})" if summary.texts else ""
        guess.warnings.append(f"{summary.name} has no number in {unread:,} rows{example}.")
    return guess


def likely_codes(summary: Summary, table_codes: Set[float] = frozenset()) -> list[float]:
    """Values that stand apart at either end: a few negative whole numbers below amounts, or the likes of 9999."""
    values = sorted(summary.ends)
    negative = [value for value in values if value < 0]
    codes = negative if _negative_codes(negative, values[len(negative) :], summary, table_codes) else []
    rest = [value for value in values if value not in codes]
    for direction in (1, -1):
        codes += _far_nines(rest[::direction], summary.ends)
        rest = [value for value in rest if value not in codes]
    return sorted(codes)


def _negative_codes(negative: list[float], amounts: list[float], summary: Summary, table_codes: Set[float]) -> bool:
    """A table's columns share one series of codes, so its members need no evidence from a column's own few rows."""
    in_series = all(table_codes & {value - 1, value, value + 1} for value in negative)
    if negative and amounts and in_series and negative[-1] < -2:  # -1 and -2 may well continue the amounts.
        return True
    if not (0 < len(negative) <= 4 and len(amounts) > 1 and all(value.is_integer() for value in negative)):
        return False
    spacing = min(high - low for low, high in pairwise(amounts))
    if summary.whole and amounts[0] - negative[-1] <= spacing:  # They continue the amounts.
        return negative == [-1] and len(amounts) >= KEPT_AT_EACH_END and summary.ends[-1] > 3 * summary.ends[amounts[0]]
    repeated = any(summary.ends[value] > 1 or _USUAL_CODE.fullmatch(shown(value)) for value in negative)
    return repeated or not summary.whole


def _far_nines(values: list[float], counts: Counter[float]) -> list[float]:
    """The last few of `values`, if they are runs of nines, recur, and lie well beyond the others."""
    count = 0
    while count < min(3, len(values) - 2) and _USUAL_CODE.fullmatch(shown(values[-1 - count])):
        count += 1
    if not count:
        return []
    nines, rest = values[-count:], values[:-count]
    apart = abs(nines[0] - rest[-1]) > 0.5 * abs(rest[-1] - rest[0])
    return nines if apart and (abs(nines[0]) > 99 or counts[nines[-1]] > 1) else []


def _zero_stands_apart(summary: Summary) -> bool:
    values = sorted(summary.ends)[:KEPT_AT_EACH_END]
    recurs = len(values) == KEPT_AT_EACH_END and values[0] == 0 and summary.ends[0] > 1
    return recurs and values[1] > 0.5 * (values[-1] - values[1])
