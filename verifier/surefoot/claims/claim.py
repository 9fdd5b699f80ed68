"""What every kind of claim provides: its fields, the queries that decide it, and its plain words.

A claim's fields are stored in certificates and come back untrusted. So each field must either shape the queries or
be checked while they are built, and `describe` must state all that they assume.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from surefoot.claims.classifier import Classifier
from surefoot.features.feature import Point
from surefoot.features.points import read_point
from surefoot.graph.layers import Floats
from surefoot.graph.query import Query

if TYPE_CHECKING:
    from surefoot.claims.moves import NoneWithin

Amount: TypeAlias = Annotated[float, Field(ge=0)]


class FalseClaim(Exception):
    """The claim fails before any proof is read: its parts do not fit each other or the model."""


class Claim(BaseModel):
    """A statement about a classifier. Subclasses narrow `kind` to a literal, with that as its default."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    kind: str

    each_model: ClassVar[bool] = False
    """Whether the claim may be made of further models, each on its own, with one proof for each."""

    may_drift: ClassVar[bool] = False
    """Whether all its proofs are of `Classifier.query`, so that it can be claimed of drifted models too."""

    unless_none: ClassVar[tuple[str, ...]] = ()
    """Fields that a certificate leaves out where they are None, so that a release without them can read it."""

    @property
    def other_models(self) -> int:
        """How many further models the queries read. They arrive as `others`, under the same features."""
        return 0

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        """The queries that each need a proof. Raises `FalseClaim` or `InputError` if the rest does not hold."""
        return ()

    def to_refute(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Query | None:
        """The query that the counterexample must refute, if the claim has one."""
        return None

    def to_rule_out(self, classifier: Classifier) -> Sequence["NoneWithin"]:
        """The sets of plans that each need a proof that none is robust in all the models."""
        return ()

    def unbounded(self) -> Self:
        """The claim without what those would show, if anything is then left of it."""
        return self

    def witness(self, classifier: Classifier, counterexample: dict[str, Any]) -> Floats:
        """The counterexample as an input of that query's network."""
        vector = classifier.space.encode(exact_point(classifier, counterexample, "counterexample"))
        if not classifier.space.runnable(vector):
            raise FalseClaim("the counterexample holds a value that the model's integer inputs cannot hold")
        return vector

    def describe(self, classifier: Classifier) -> list[str]:
        """The claim in sentences, with everything that it assumes. The first one sums it up."""
        raise NotImplementedError


def exact_point(classifier: Classifier, values: dict[str, Any], what: str) -> Point:
    """A point of a claim. Unlike a user's table, it must name exactly the features, and spell their values exactly."""
    if values.keys() != set(classifier.features.names):
        raise FalseClaim(f"the {what} does not hold exactly the model's features")
    point = read_point(classifier.features, values)
    if point != values:
        raise FalseClaim(f"the {what} holds a value that its feature cannot take")
    return point
