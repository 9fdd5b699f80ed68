"""What a feature's name suggests: that it is protected, that it cannot change, or that it grows with time."""

import re
from collections.abc import Sequence

from surefoot.inputs.draft.guess import Guess

_PROTECTED = re.compile(
    r"\b(sex|gender|(fe)?male|race|racial|ethnic\w*|skin colou?r|religio\w*|marital|married|personal status"
    r"|relationship|nationality|native|national origin|foreign|citizen\w*|immigra\w*|disab\w*|pregnan\w*|sexual"
    r"|public assistance)\b"
)
_FIXED = re.compile(r"\b(ever|history|birth\w*|born|dob|depend[ae]nts?|children|height|pedigree|since|fnlwgt)\b")
_RISING = re.compile(r"\b(education\w*|degree|schooling)\b")
_PASSING = re.compile(r"\b(since|ago|age|old(est)?|tenure|employ\w*|experience|in file|(at|in|on|with) \w+)\b")
_UNITS = {"day": r"\bdays?\b", "month": r"\b(m|mo|mos|mths?|months?)\b", "year": r"\b(yrs?|years?|age)\b"}
_IN_A_YEAR = {"day": 365, "month": 12, "year": 1}

LONGEST_WAIT = {"day": 730, "month": 24, "year": 3}
COST_OF_A_YEAR = 0.25


def guess_from_names(guesses: Sequence[Guess]) -> Guess | None:
    """Marks the features, and gives the `[time]` table if any of them grows. Its unit is the longest of theirs."""
    growing = []
    for guess in guesses:
        words, is_number = re.sub(r"\W", " ", guess.keys["label"].lower()), "range" in guess.keys
        if _PROTECTED.search(words):
            del guess.keys["change"]
            guess.set("protected", True, "a guess from the name: no plan changes it, and no notice names it")
        elif is_number and (unit := _unit(words)):
            del guess.keys["change"]
            growing.append((guess, unit))
        elif _FIXED.search(words) or (not is_number and re.search(r"\bage\b", words)):
            guess.set("change", "none", "a guess from the name")
        elif is_number and _RISING.search(words):
            guess.set("change", "up", "a guess from the name")
    if not growing:
        return None
    longest = min((unit for _, unit in growing), key=_IN_A_YEAR.__getitem__)
    for guess, unit in growing:
        rate = _IN_A_YEAR[unit] // _IN_A_YEAR[longest]
        guess.set("with_time", rate, f"a guess from the name: it counts {unit}s, and changes only by waiting")
    keys = {"unit": longest, "max": LONGEST_WAIT[longest], "cost": round(COST_OF_A_YEAR / _IN_A_YEAR[longest], 4)}
    return Guess(keys, {"max": "a guess: the longest wait", "cost": "a guess: the cost of one unit of waiting"})


def _unit(words: str) -> str | None:
    """The unit of a time that passes. A number and a unit, as in "last 6 months", are a window and not such a time."""
    words = re.sub(r"(\d+|last|per) ?(days?|m|mths?|months?|years?)\b", " ", words)
    units = (unit for unit, pattern in _UNITS.items() if re.search(pattern, words))
    return next(units, None) if _PASSING.search(words) else None
