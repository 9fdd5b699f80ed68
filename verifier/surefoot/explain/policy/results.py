"""What explaining a policy returns."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, get_args

from surefoot.explain.policy.drawing import tree_svg, tree_text
from surefoot.explain.policy.tree import FAITHFUL, Tree, Verdict
from surefoot.explain.results import Certifiable, Result


@dataclass(frozen=True, eq=False)
class TreeResult(Tree, Certifiable):
    """A tree with its figures.

    `fidelity` is the share of the held-out states on which it says what the model does, and `states` counts all
    the sampled states in each leaf. `rounds` counts the fits. A contrastive tree knows the `complete` one.
    """

    fidelity: float
    states: tuple[int, ...] = field(repr=False)
    rounds: int
    fit_seconds: float
    prove_seconds: float
    complete: Tree | None = field(default=None, repr=False)

    _parts = ("leaves",)

    @property
    def proved_share(self) -> float:
        """The share of all sampled states that lie in proved leaves."""
        return sum(compress(self.states, (leaf.verdict == "proved" for leaf in self.leaves))) / sum(self.states)

    @property
    def low_fidelity(self) -> bool:
        return self.fidelity < FAITHFUL

    def summary(self) -> str:
        size = f"{len(self.leaves):,} {'leaf' if len(self.leaves) == 1 else 'leaves'}, depth {self.depth}"
        fidelity = f"test fidelity {self.fidelity:.3f}" + (f" (LOW: under {FAITHFUL})" if self.low_fidelity else "")
        if self.exact:
            return f"{size}, {fidelity}. Exact: every leaf is proved."
        counts = ", ".join(f"{self.count(verdict):,} {verdict}" for verdict in get_args(Verdict))
        return f"{size}, {fidelity}. Not exact: {counts}. Proved leaves hold {self.proved_share:.1%} of the states."

    def to_text(self) -> str:
        return tree_text(self)

    def to_svg(self) -> str:
        return tree_svg(self, self.summary(), labels=True, complete=self.complete)

    def to_dict(self) -> dict[str, Any]:
        names = ("fidelity", "low_fidelity", "exact", "depth", "proved_share", "rounds", "fit_seconds", "prove_seconds")
        return {name: getattr(self, name) for name in names} | super().to_dict()


@dataclass(frozen=True, kw_only=True)
class PolicyResult(Result):
    """The trees of one policy. Without a `contrast`, which is its name, there is no contrastive one."""

    complete: TreeResult
    contrastive: TreeResult | None = None
    contrast: str | None = None
    warnings: list[str] = field(default_factory=list)

    _parts = ("complete", "contrastive")

    def __post_init__(self) -> None:
        if self.contrastive:  # Again after certifying, which may withdraw a leaf's verdict.
            object.__setattr__(self, "contrastive", replace(self.contrastive, complete=self.complete))

    @property
    def trees(self) -> dict[str, TreeResult]:
        """By kind, the complete one first: people read it faster, or no slower."""
        return {kind: tree for kind in self._parts if (tree := getattr(self, kind))}
