"""The radius: the largest δ at which a point is robust, as a bracket.

Attacks are cheap, and proofs get steeply harder near the true radius. So attacks bring the upper end down as far as
they can, and one proof just under it usually closes the bracket. If that proof is slow, cheaper ones secure a lower
end first. If the attacks missed something, the prover's counterexample restarts them, with ever longer steps down.
"""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.choices import DEFAULT_TOLERANCE, Noise
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_scales, shaken
from surefoot.claims.robustness import RadiusClaim
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.engine.solve import attack
from surefoot.explain.counterexamples import prove_or_flip
from surefoot.explain.results import RadiusResult
from surefoot.features.feature import Point
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Proof, Proved, Refuted, Region, Unknown
from surefoot.proof.certificate import Draft

CAP = 1000.0
"""A feature without a range is searched up to this many times the size of the point, in units of its noise scale."""

_FIRST_SHARE = 0.1
"""The part of the time that the closing proof gets before a cheaper lower end is secured."""

_RUNGS = (0.5, 0.8, 0.95)
"""Those cheaper lower ends, as parts of the upper end."""

_RAY_STEPS = np.linspace(0.0, 1.0, 33)[1:]


def radius(
    classifier: Classifier,
    point: Point,
    settings: Settings,
    *,
    target: int,
    tolerance: float = DEFAULT_TOLERANCE,
    noise: Noise = "all",
    original: Point | None = None,
    known: tuple[float, Proved] | None = None,
) -> RadiusResult:
    """Bracket the point's radius to within `tolerance`; on a time-out, as tightly as was reached.

    `known` is a δ whose noise box is already proved, with that outcome. The lower end starts there. Each earlier
    lower end stays as a fallback, as its proof is quicker to check.
    """
    start, scales = time.perf_counter(), noise_scales(classifier, point, noise, original)
    bracket = _Bracket(classifier, classifier.space.encode(point), scales, target, tolerance, settings)
    if known is not None:
        bracket.raise_to(*known)
    with np.errstate(all="ignore"):
        flip, changes = _drifted_end(bracket) if classifier.drift else (None, None)
        bracket.search()
    if classifier.drift and bracket.witness is not flip:
        changes = {}
    result = replace(bracket.result(point), model_changes=changes, seconds=time.perf_counter() - start)
    if not settings.proof or result.evidence == "solver" or (result.proved, result.refuted) == (None, None):
        return result
    around: dict[str, Any] = {"point": point, "noise": noise, "original": original if noise == "changed" else None}
    around["model_changes"] = changes or None
    ends: list[tuple[float | None, list[Proof]]] = [(low, [one.proof]) for low, one in bracket.rungs if one.proof]
    weaker = None
    for low, proofs in ends or [(None, [])]:
        claim = RadiusClaim(proved=low, refuted=result.refuted, target=result.target, **around)
        draft = Draft([classifier], claim, proofs, result.counterexample)
        weaker = replace(result, proved=low, _draft=draft, _fallback=weaker)
    return weaker or result


def _drifted_end(bracket: "_Bracket") -> tuple[Floats | None, dict[str, str] | None]:
    """Start the upper end at the radius of a drifted model: each round, the worst for the last one's counterexample."""
    from surefoot.explain.drift import ROUNDS, Drifted

    drifted, spot, changes = Drifted(bracket.classifier, {}), bracket.centre, None
    for _ in range(0 if bracket.classifier.misses(spot, bracket.target) else ROUNDS + 1):
        drifted = drifted.worse(spot, bracket.target, bracket.settings.share(0.15))
        if bracket.settings.remaining <= 0:
            break
        brief = replace(bracket.settings.share(0.1), proof=False)
        own = _Bracket(drifted.model(), bracket.centre, bracket.scales, bracket.target, bracket.tolerance / 4, brief)
        own.search()
        if own.witness is None or own.high >= bracket.high or not drifted.misses(own.witness, bracket.target):
            break
        bracket.high, bracket.witness, spot, changes = own.high, own.witness, own.witness, drifted.changes
    return bracket.witness, changes


class _Bracket:
    """`proof` holds at `low`, and `witness` lies in the box at `high`. No proof is to be had from `ceiling` up."""

    def __init__(
        self, classifier: Classifier, centre: Floats, scales: Floats, target: int, tolerance: float, settings: Settings
    ) -> None:
        self.classifier, self.centre, self.scales, self.target = classifier, centre, scales, target
        self.tolerance, self.settings = tolerance, settings
        self.cap = _cap(classifier, centre, scales)
        self.low, self.high, self.ceiling = 0.0, math.inf, math.inf
        self.proof: Proved | None = None
        self.rungs: list[tuple[float, Proved]] = []
        self.witness: Floats | None = None
        self.reason: str | None = None

    @property
    def closed(self) -> bool:
        return self.proof is not None and (self.low >= self.cap or self.high - self.low <= self.tolerance)

    @property
    def _grain(self) -> float:
        """The smallest difference in δ that is worth a query."""
        return max(min(self.tolerance, self.cap) / 16, 1e-12 * min(self.high, self.ceiling, self.cap), 1e-15)

    def raise_to(self, delta: float, proof: Proved) -> None:
        self.low, self.proof = delta, proof
        self.rungs.append((delta, proof))

    def search(self) -> None:
        if self.classifier.misses(self.centre, self.target):
            self.high, self.witness = 0.0, self.centre
            return
        if self.high == 0:
            return
        if self.proof is None:
            self._probe(0.0, 1.0)
        self._attack_from(min(self.cap, self.high))
        if self.proof and not self._close(_FIRST_SHARE):
            self._climb()
            self._close(1.0)

    def result(self, point: Point) -> RadiusResult:
        return RadiusResult(
            proved=self.low if self.proof else None,
            refuted=None if self.witness is None else self.high,
            target=self.classifier.classes[self.target],
            counterexample=None if self.witness is None else self.classifier.space.decode(self.witness, point),
            evidence=self.proof.evidence if self.proof else None,
            cap=self.cap,
            reason=None if self.closed or self.high == 0 else self.reason or TOO_THIN,
        )

    def _close(self, part: float) -> bool:
        """Prove just under the upper end, stepping further down while that fails. False if a proof ran out of time."""
        failures = 0
        while not self.closed:
            if self.settings.remaining <= 0:  # Attacks never time out, so they could go on for ever.
                self.reason = TIMED_OUT
                return False
            top = min(self.high, self.ceiling)
            if top - self.low <= self._grain:
                self._lower_towards_ceiling()
                break
            outcome = self._probe(self._step_below(top, failures), part)
            if isinstance(outcome, Unknown) and outcome.reason == TIMED_OUT:
                return False
            leapt = self.high < top - 64 * self._grain * 2**failures
            failures = 0 if leapt else failures + (not isinstance(outcome, Proved))
        return True

    def _step_below(self, top: float, failures: int) -> float:
        """The next δ to prove: as low as will close the bracket, then twice as far each time, down to bisection."""
        if math.isinf(top):
            return self.cap
        if top == self.high and not failures and self.tolerance >= self._grain:
            return self._tidy(top - self.tolerance * 0.999)
        return self._tidy(max(top - 16 * self._grain * 2**failures, (self.low + top) / 2))

    def _lower_towards_ceiling(self) -> None:
        """No higher δ can be proved, but the upper end may still come down."""
        floor = self.high if self.classifier.drift else self.ceiling  # A probe tries no drifted model.
        while self.witness is not None and not self.closed and self.high - floor > self._grain:
            delta = self._tidy((floor + self.high) / 2)
            if not isinstance(self._probe(delta, 0.25), Refuted):
                floor = delta

    def _climb(self) -> None:
        """Secure a lower end where proofs are cheap, backing off while even those run out of time."""
        top = min(self.high, self.ceiling, self.cap)
        for rung in _RUNGS:
            delta = self._tidy(rung * top)
            if self.low < delta < min(self.high, self.ceiling) and isinstance(self._probe(delta, 0.25), Unknown):
                return self._bisect_below(delta)

    def _bisect_below(self, slow: float) -> None:
        """A proof at `slow` is out of reach for now: spend some of the time on the best that is not."""
        for _ in range(5):
            delta = self._tidy((self.low + min(slow, self.high, self.ceiling)) / 2 if self.low else slow / 4)
            if self.low < delta < self.high and isinstance(self._probe(delta, 0.3), Unknown):
                slow = delta

    def _probe(self, delta: float, part: float) -> Outcome:
        """Solve at δ within that part of the remaining time, and move whichever end it settles."""
        settings = self.settings.share(part)
        outcome = prove_or_flip(self.classifier, self._region(delta), self.target, settings, self._starts(delta))
        if isinstance(outcome, Proved):
            self.raise_to(delta, outcome)
        elif isinstance(outcome, Refuted):
            self._accept(outcome.witness, delta)
            self._shrink(outcome.witness, self.high)
            self._attack_from(self.high - 2 * self._grain)
        else:
            self.reason = outcome.reason
            if outcome.reason != TIMED_OUT:
                self.ceiling = min(self.ceiling, delta)
            if outcome.thin is not None:  # A little more noise is likely to flip such a point.
                self._attack_from(min(delta + 16 * self._grain, self.high, self.cap), outcome.thin)
        return outcome

    def _attack_from(self, delta: float, start: Floats | None = None) -> None:
        """Alternate between the worst point of a box, and the smallest box in which a point like it still flips."""
        while delta > self.low and self.settings.remaining > 0:
            delta = self._tidy(delta)
            query = self.classifier.query(self._region(delta), self.target)
            found, margin = attack(query, self._starts(delta) if start is None else start)
            if not (margin <= 0 and self._shrink(found, delta)):
                return
            delta, start = min(self.high, delta) - max(2 * self._grain, 1e-6 * self.high), None

    def _shrink(self, found: Floats, delta: float) -> bool:
        """Clip `found` into ever smaller boxes, and accept the last that flips. Whether the upper end came down.

        The search stops a little beyond the boundary, so that the flip does not hang on one runtime's rounding.
        """
        near, far = self.low, delta
        while far - near > max(self._grain / 4, 1e-13 * far):
            deltas = near + (far - near) * _RAY_STEPS
            flips = self.classifier.margins(self._clipped(found, deltas[:, None]), self.target) <= 0
            first = int(flips.argmax()) if flips.any() else len(deltas) - 1
            near, far = float(deltas[first - 1]) if first else near, float(deltas[first])
        for beyond in (0.4, 4, 32):
            size = min(self._tidy(far + beyond * self._grain), delta)
            if (flip := self._flip(found, size)) is not None:
                return self._accept(flip, size)
        return self._bisect_flips(found, size, delta)

    def _bisect_flips(self, found: Floats, near: float, far: float) -> bool:
        """Where onnxruntime flips well after real arithmetic does, only its own runs can say where."""
        if (best := self._flip(found, far)) is None:
            return False
        while far - near > max(self._grain, 1e-12 * far):
            size = self._tidy((near + far) / 2)
            if (flip := self._flip(found, size)) is None:
                near = size
            else:
                best, far = flip, size
        return self._accept(best, far)

    def _flip(self, found: Floats, delta: float) -> Floats | None:
        """The point of the box at δ that is nearest to `found`, if onnxruntime confirms it as a counterexample."""
        box = self.classifier.space.runnable_part(self._region(delta))
        point = np.clip(found, box.lower, box.upper)
        if box.whole is not None:
            point = np.where(box.whole, np.clip(np.rint(point), np.ceil(box.lower), np.floor(box.upper)), point)
        return point if box.contains(point) and self.classifier.misses(point, self.target) else None

    def _accept(self, witness: Floats, delta: float) -> bool:
        """Take a replayed witness from the box at δ as the upper end, at the smallest δ that holds it."""
        moving = self.scales > 0
        needed = float(np.max(np.abs(witness - self.centre)[moving] / self.scales[moving], initial=0.0))
        if (needed := self._tidy(needed)) < delta and self._region(needed).contains(witness):
            delta = needed
        if delta >= self.high:
            return False
        self.high, self.witness = delta, witness
        return True

    def _tidy(self, delta: float) -> float:
        """δ rounded up to the few decimals that matter, before it is used: the numbers printed are those proved."""
        digits = -math.floor(math.log10(self._grain / 4))
        rounded = round(delta, digits)
        return rounded if rounded >= delta else round(rounded + 10.0**-digits, digits)

    def _region(self, delta: float) -> Region:
        return Region(*shaken(self.classifier, self.centre, self.centre, delta * self.scales))

    def _clipped(self, vector: Floats, delta: float | Floats) -> Floats:
        return np.clip(vector, *shaken(self.classifier, self.centre, self.centre, delta * self.scales))

    def _starts(self, delta: float) -> Floats | None:
        return None if self.witness is None else self._clipped(self.witness, delta)[None, :]


def _cap(classifier: Classifier, centre: Floats, scales: Floats) -> float:
    """A δ, of at least 1, whose box spans every range; and `CAP` times the point's size where there is no range."""
    moving = scales > 0
    limits, values, units = classifier.scales, centre[moving], scales[moving]
    with np.errstate(over="ignore"):
        spans = np.maximum(values - limits.minimum[moving], limits.maximum[moving] - values) / units
        free = np.isinf(spans)
        spans[free] = CAP * np.max(np.abs(values / units)[free], initial=1.0)
    return float(min(np.ceil(np.max(spans, initial=1.0)), 1e100))
