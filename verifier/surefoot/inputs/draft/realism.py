"""What keeps plans near the data: where they may go, what a move costs, and the orderings that they must keep."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from surefoot.graph.layers import Floats
from surefoot.inputs.draft.guess import Guess

TAIL = 0.01
"""The share of the rows at each end that plans keep out of."""

OBEYED = 0.997
"""The share of the rows that make an ordering a rule. It is below 99.9%, so that a sample misses none that common."""

FEWEST_ROWS = 100
"""With fewer, many orderings hold by chance, and there is no tail to see."""

MAX_RULES, MAX_ORDERED, MAX_RULE_TEXT = 500, 150, 40_000


def guess_spread(guess: Guess, column: Floats) -> None:
    """A move of four mean deviations from the median costs 1: for evenly spread values, that is the whole range."""
    amounts = column[np.isfinite(column)]
    if len(amounts) < 2 or guess.keys.get("change", "none") == "none" or "cost" in guess.keys:
        return
    ends = [float(np.quantile(amounts, TAIL, method="lower")), float(np.quantile(amounts, 1 - TAIL, method="higher"))]
    if len(amounts) >= FEWEST_ROWS and ends[0] < ends[1] and ends != guess.keys["range"]:
        guess.set("plan_range", ends, f"a guess: plans keep out of the outer {TAIL:.0%} of the rows at each end")
        amounts = amounts.clip(ends[0], ends[1])
    if (spread := np.abs(amounts - np.median(amounts)).mean()) > 1e-20:
        guess.set("cost", float(f"{1 / (4 * spread):.3g}"), "a guess from the spread of the data")


def guess_rules(guesses: Sequence[Guess], columns: Mapping[str, Floats]) -> list[Guess]:
    """a <= b, where nearly all rows obey it, a plan could break it, and it does not follow from two others."""
    numbers = {one.keys["name"]: one for one in guesses if one.keys["name"] in columns and "`" not in one.keys["name"]}
    known = {name: np.isfinite(column) for name, column in columns.items()}
    shares: dict[tuple[str, str], float] = {}
    for low, high in permutations(list(numbers)[:MAX_ORDERED], 2):
        rows = int(np.count_nonzero(known[low] & known[high]))
        share = int(np.count_nonzero(columns[low] <= columns[high])) / max(rows, 1)
        if rows >= FEWEST_ROWS and share >= OBEYED and _can_pass(numbers[low], numbers[high]):
            shares[low, high] = share
    for low, high in list(shares):
        middles = (name for name in numbers if (low, name) in shares and (name, high) in shares)
        if any(known[name][known[low] & known[high]].all() for name in middles):  # Or a code would lift those two.
            del shares[low, high]
    rules, length = [], 0
    for pair, share in list(shares.items())[:MAX_RULES]:
        text = " <= ".join(name if re.fullmatch(r"[^\W\d]\w*", name) else f"`{name}`" for name in pair)
        if (length := length + len(text)) <= MAX_RULE_TEXT:
            rules.append(Guess({"require": text}, {"require": f"a guess: {share:.1%} of the rows obey it"}))
    return rules


def _can_pass(low: Guess, high: Guess) -> bool:
    """Whether a plan could raise `low` above some value of `high`, or take `high` below some value of `low`."""
    rises = low.keys.get("change", "none") != "none" or "with_time" in low.keys
    top, bottom = low.keys.get("plan_range", low.keys["range"])[1], high.keys.get("plan_range", high.keys["range"])[0]
    falls = high.keys.get("change") == "any"
    return (rises and top > high.keys["range"][0]) or (falls and bottom < low.keys["range"][1])
