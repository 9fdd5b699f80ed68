"""Decide a VNN-LIB property."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.engine.solve import solve, warm_up
from surefoot.graph.file import ModelFile
from surefoot.graph.query import Outcome, Proved, Query, Refuted, Unknown
from surefoot.inputs.vnnlib.queries import outputs_at, read_property
from surefoot.jobs.options import Options


@dataclass(frozen=True)
class PropertyResult:
    """With `sat`, `inputs` meet every assertion and `outputs` are onnxruntime's for them."""

    answer: Literal["sat", "unsat", "unknown"]
    seconds: float
    inputs: list[float] | None = None
    outputs: list[float] | None = None
    evidence: Literal["proof", "solver"] | None = None
    reason: str | None = None

    @property
    def timed_out(self) -> bool:
        return self.reason == TIMED_OUT

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def decide_property(model: ModelFile, path: str | Path, options: Options) -> PropertyResult:
    queries = read_property(path, model)
    warm_up(model.network, options.engine, options.solver)
    settings = options.start()
    start = time.monotonic()
    outcome = _solve_all(queries, settings)
    seconds = time.monotonic() - start
    if isinstance(outcome, Refuted):
        return PropertyResult("sat", seconds, outcome.witness.tolist(), outputs_at(model, outcome.witness).tolist())
    if isinstance(outcome, Unknown):
        return PropertyResult("unknown", seconds, reason=outcome.reason)
    return PropertyResult("unsat", seconds, evidence=outcome.evidence)


def _solve_all(queries: Sequence[Query], settings: Settings) -> Outcome:
    """Each box first gets an equal share of the time, so that a hard one cannot hide a violation in the next."""
    outcomes: dict[Query, Outcome] = dict.fromkeys(queries, Unknown(TIMED_OUT))
    for _ in range(2):
        waiting = [query for query, each in outcomes.items() if isinstance(each, Unknown) and each.reason == TIMED_OUT]
        for done, query in enumerate(waiting):
            if settings.remaining <= 0:
                break
            outcomes[query] = solve(query, settings.share(1 / (len(waiting) - done)))
            if isinstance(outcomes[query], Refuted):
                return outcomes[query]
    for outcome in outcomes.values():
        if isinstance(outcome, Unknown):
            return outcome
    on_a_solver = any(isinstance(each, Proved) and each.evidence == "solver" for each in outcomes.values())
    return Proved("solver" if on_a_solver else "proof")
