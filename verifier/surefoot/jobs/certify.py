"""The one place where drafts become certificates. An answer whose draft the checker does not accept is taken back."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from surefoot.explain.results import Certifiable
from surefoot.proof.certificate import Draft, issue
from surefoot.proof.checker import ProofRejected

_Answer = TypeVar("_Answer", bound=Certifiable)

GRACE = 0.5
"""Seconds that checking may run past a job's deadline, so that an answer found at the last moment is not lost."""

FALLBACK_SHARE = 0.2
"""Of the time that is left. A weaker answer's proof is part of the stronger one's, or far shorter."""

LONG = 100_000
"""The bytes of hints in one packed step from which a certificate is worth shortening."""


def certify(answer: _Answer, deadline: float) -> _Answer:
    """The answer and its parts with their certificates. One that has a fallback leaves that a share of the time."""
    if answer._draft is not None:
        until = deadline + GRACE
        if answer._fallback is not None and answer._fallback._draft is not None:
            until = FALLBACK_SHARE * time.monotonic() + (1 - FALLBACK_SHARE) * until
        try:
            answer = replace(answer, certificate=_issued(answer._draft, until), _draft=None, _fallback=None)
        except ProofRejected as error:
            weaker = certify(answer._fallback, deadline) if answer._fallback else answer.withdrawn()
            return replace(weaker, reason=str(error), _draft=None)
    parts = {name: _each(part, deadline) for name in answer._parts if (part := getattr(answer, name))}
    return replace(answer, **parts) if parts else answer


def _issued(draft: Draft, deadline: float) -> dict[str, Any]:
    """With long proofs in brief; or in full, should the checker not get through those."""
    if any(step[0] == "packed" and len(step[-1]) > LONG for proof in draft.proofs for step in proof["steps"]):
        from surefoot.engine.networks.brief_steps import in_brief

        with suppress(ProofRejected):
            return issue(replace(draft, proofs=[in_brief(proof) for proof in draft.proofs]), deadline)
    return issue(draft, deadline)


def _each(part: Any, deadline: float) -> Any:
    if isinstance(part, Certifiable):
        return certify(part, deadline)
    return type(part)(certify(one, deadline) for one in part)
