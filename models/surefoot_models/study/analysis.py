"""The study's sixteen tests, under one Benjamini-Hochberg correction."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any, Literal

from scipy import stats

from surefoot_models.study.design import CONDITIONS, ENDINGS, KINDS, SIZES, Kind, Size, condition_name
from surefoot_models.study.responses import Answer, Participant

MAX_SECONDS = 120
FALSE_DISCOVERY_RATE = 0.05

Measure = Literal["time", "accuracy", "difficulty", "preference"]

Pair = dict[Kind, Answer]
"""One person's two answers in one condition, with that person's mean time subtracted."""


@dataclass(frozen=True)
class Finding:
    """One test of two `groups`, each a list of values. `p` is None where the data are too few or do not vary."""

    measure: Measure
    comparison: str
    test: str
    groups: dict[str, list[float]]
    statistic: float | None
    p: float | None
    significant: bool = False

    @property
    def means(self) -> dict[str, float | None]:
        return {name: fmean(values) if values else None for name, values in self.groups.items()}

    def to_dict(self) -> dict[str, Any]:
        row = {name: value for name, value in asdict(self).items() if name != "groups"}
        return row | {"means": self.means, "counts": {name: len(values) for name, values in self.groups.items()}}


@dataclass(frozen=True)
class Analysis:
    """`synthetic` says that some participant's name starts with that word: the data are made up."""

    participants: int
    failed_practice: list[str]
    failed_memory_check: list[str]
    slow_pairs: int
    synthetic: bool
    tests: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"tests": [finding.to_dict() for finding in self.tests]}


def analyse(participants: Sequence[Participant]) -> Analysis:
    kept = [person for person in participants if person.passed_practice]
    pairs = [pair for person in kept for pair in _pairs(person)]
    with warnings.catch_warnings(action="ignore"):  # scipy warns where it gives NaN, which is reported as no result.
        findings = [
            *(test(pairs, sizes) for test in (_time, _accuracy, _difficulty) for sizes in CONDITIONS),
            *_effects(pairs),
            _preference(kept),
        ]
    verdicts = benjamini_hochberg([finding.p for finding in findings])
    return Analysis(
        participants=len(kept),
        failed_practice=[person.name for person in participants if not person.passed_practice],
        failed_memory_check=[person.name for person in kept if not person.remembered],
        slow_pairs=len(kept) * len(CONDITIONS) - len(pairs),
        synthetic=any(person.name.casefold().startswith("synthetic") for person in participants),
        tests=[replace(finding, significant=verdict) for finding, verdict in zip(findings, verdicts, strict=True)],
    )


def benjamini_hochberg(p_values: Sequence[float | None]) -> list[bool]:
    """Which results are significant. A test without a result still counts, as p = 1."""
    adjusted = stats.false_discovery_control([1.0 if p is None else p for p in p_values], method="bh")
    return [bool(p <= FALSE_DISCOVERY_RATE) for p in adjusted]


def _pairs(person: Participant) -> list[Pair]:
    """A slow answer goes with its pair, before the mean is taken."""
    slow = {answer.sizes for answer in person.answers if answer.seconds > MAX_SECONDS}
    kept = [answer for answer in person.answers if answer.sizes not in slow]
    mean = fmean(answer.seconds for answer in kept) if kept else 0.0
    centred = {(answer.sizes, answer.explanation): replace(answer, seconds=answer.seconds - mean) for answer in kept}
    return [{kind: centred[sizes, kind] for kind in KINDS} for sizes in CONDITIONS if sizes not in slow]


def _paired(pairs: list[Pair], sizes: tuple[Size, Size], field: str) -> dict[str, list[float]]:
    chosen = [pair for pair in pairs if pair["complete"].sizes == sizes]
    return {kind: [float(getattr(pair[kind], field)) for pair in chosen] for kind in KINDS}


def _time(pairs: list[Pair], sizes: tuple[Size, Size]) -> Finding:
    groups = _paired(pairs, sizes, "seconds")
    return Finding("time", condition_name(sizes), "paired t", groups, *_finite(stats.ttest_rel(*groups.values())))


def _accuracy(pairs: list[Pair], sizes: tuple[Size, Size]) -> Finding:
    """Under the null hypothesis, each discordant pair falls either way with chance ½."""
    groups = _paired(pairs, sizes, "correct")
    outcomes = list(zip(*groups.values(), strict=True))
    discordant = outcomes.count((1, 0)), outcomes.count((0, 1))
    p = float(stats.binomtest(discordant[0], sum(discordant)).pvalue) if any(discordant) else 1.0
    result = (min(discordant), p) if outcomes else (None, None)
    return Finding("accuracy", condition_name(sizes), "exact McNemar", groups, *result)


def _difficulty(pairs: list[Pair], sizes: tuple[Size, Size]) -> Finding:
    groups = _paired(pairs, sizes, "difficulty")
    first, second = groups.values()
    result = _finite(stats.wilcoxon(first, second)) if first != second else (None, None)
    return Finding("difficulty", condition_name(sizes), "Wilcoxon", groups, *result)


def _effects(pairs: list[Pair]) -> Iterator[Finding]:
    """On time: the size of each kind of tree, and whether the path through a contrastive one ends in the contrast."""

    def compared(comparison: str, groups: dict[str, list[float]]) -> Finding:
        return Finding("time", comparison, "independent t", groups, *_finite(stats.ttest_ind(*groups.values())))

    for index, kind in enumerate(KINDS):
        by_size = {str(size): [one[kind].seconds for one in pairs if one[kind].sizes[index] == size] for size in SIZES}
        yield compared(f"size of the {kind} tree", by_size)
    answers = [pair["contrastive"] for pair in pairs]
    by_leaf = {f"{leaf} leaf": [one.seconds for one in answers if one.ends_in == leaf] for leaf in ENDINGS}
    yield compared("end of the contrastive path", by_leaf)


def _preference(people: list[Participant]) -> Finding:
    groups = {str(kind): [float(person.preference == kind) for person in people] for kind in KINDS}
    result = _finite(stats.chisquare([sum(votes) for votes in groups.values()])) if people else (None, None)
    return Finding("preference", "the kind preferred", "chi-square", groups, *result)


def _finite(result: Any) -> tuple[float | None, float | None]:
    statistic, p = float(result.statistic), float(result.pvalue)
    return (statistic, p) if math.isfinite(statistic) and math.isfinite(p) else (None, None)
