"""Finds the logits, the head and the class labels among the file's outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.file import Head
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.runtime import Runner
from surefoot.graph.onnx.tensor import Indices, Tensor, added, constant, exact_sum, negated, same_function, take
from surefoot.graph.onnx.values import Label, Scores, Value, as_scores, in_order, unmirrored

CLASHING = ({"sigmoid", "softmax"}, {"sigmoid", "log_softmax"})
"""Heads that make other probabilities, and other ties, of the same logits."""

TIE = 33
"""For each class, the roundings of 1 by which a logit must be free to move, to cover the ties of a head."""


@dataclass(frozen=True, eq=False)
class Output:
    """The elements `picks` of the graph's tensor `name`, which holds `scores`, are head(logits)."""

    name: str
    scores: Scores
    logits: Tensor
    head: Head
    picks: Indices
    classes: tuple[str, ...] | None

    @property
    def normalised(self) -> bool:
        """Whether dividing the scores by their sum changes them."""
        return self.scores.normalised and self.head == "sigmoid" and self.logits.size > 1

    def runner(self, model: bytes, layout: Layout, fixed: int, optimise: bool = True) -> Runner:
        own = self.scores
        return Runner(
            model, layout, self.name, self.picks, own.layout.size, own.keys, fixed, optimise, own.gain, own.shift
        )


def read_outputs(values: Mapping[str, Value], builder: Builder, piece: bool = False) -> Output:
    """A file may give one decision in several forms: logits, probabilities and a label. All must rank alike.

    A `piece` of a file need not make a decision.
    """
    labels = {name: each for name, each in values.items() if isinstance(each, Label)}
    scored = {name: as_scores(each) for name, each in values.items() if isinstance(each, Tensor | Scores)}
    scored = scored or {label.scores_name: label.scores for label in labels.values()}
    if not scored:
        raise InputError("no output holds scores that depend on the input. Export the model with its scores.")
    name = max(scored, key=lambda each: scored[each].head != "none")
    scores = scored[name]
    rankings = scored | {each: label.scores for each, label in labels.items()}
    for other, ranking in rankings.items():
        other_head = other in scored and _clash(scores, ranking)
        if other_head or not _rank_alike(scores, ranking):
            raise InputError(
                f"outputs {name!r} and {other!r} do not stand for the same decision. Export the model with one of them."
            )
    for other, ranking in rankings.items():
        scores = _with_ties_of(other, ranking, scores)
    logits, head, picks = _logits(name, scores, builder)
    if not piece and (logits.dtype.kind != "f" or not logits.size):
        raise InputError(f"output {name!r} holds no floating-point scores.")
    if not piece and scores.normalised and head == "sigmoid" and logits.size == 2:
        raise InputError(f"output {name!r} divides two unrelated sigmoids by their sum. Export it without that.")
    return Output(name, scores, logits, head, picks, _classes(scored, labels))


def _clash(first: Scores, second: Scores) -> bool:
    if first.head == second.head == "sigmoid":
        return first.shares != second.shares
    return {first.head, second.head} in CLASHING


def _rank_alike(first: Scores, second: Scores) -> bool:
    partial = [
        each.head.endswith("softmax") and len(set(each.layout.flat)) < each.logits.size for each in (first, second)
    ]
    if any(partial) and not (all(partial) and same_function(first.logits, second.logits)):
        return False  # one probability of a softmax also depends on the logits that it leaves out
    return first is second or same_function(unmirrored(in_order(first)), unmirrored(in_order(second)))


def _with_ties_of(name: str, ranked: Scores, scores: Scores) -> Scores:
    """The scores, under a float cover that also holds the ties among those that the output `name` has `ranked`."""
    own, other, headed = scores.logits, ranked.logits, ranked.head not in ("none", scores.head)
    if headed and ranked.head == "sigmoid" and unmirrored(in_order(ranked)).size > 1:
        raise InputError(f"output {name!r} ranks sigmoids, which tie when they saturate. Export those as the scores.")
    if not headed and other.roundings <= own.roundings and other.precision in (own.precision, np.float64):
        return scores
    blur = replace(
        constant(np.zeros((), np.float32 if headed else other.precision)),
        bias_size=np.array([float(headed * TIE * max(other.size, 2))]),
        roundings=max(other.roundings, 1),
    )
    return replace(scores, logits=exact_sum(own, blur))


def _logits(name: str, scores: Scores, builder: Builder) -> tuple[Tensor, Head, Indices]:
    logits = in_order(scores)
    picks = np.arange(logits.size)
    if scores.head == "sigmoid" and logits.size == 2 and (single := unmirrored(logits)).size == 1:
        return single, "sigmoid", picks[1:]
    if scores.head == "softmax" and scores.logits.size == 2 and logits.size == 1:
        both = builder.stored(scores.logits)  # one of two softmax probabilities is σ(own logit − other logit)
        own = scores.layout.ravel()
        return added(take(both, own), negated(take(both, 1 - own))), "sigmoid", picks
    if scores.head in ("softmax", "log_softmax") and sorted(scores.layout.ravel()) != list(range(scores.logits.size)):
        raise InputError(f"output {name!r} does not hold each class of {scores.origin} once. Export all of them.")
    return logits, scores.head, picks


def _classes(scored: Mapping[str, Scores], labels: Mapping[str, Label]) -> tuple[str, ...] | None:
    named = {name: tuple(map(str, each.keys)) for name, each in scored.items() if each.keys}
    named |= {name: tuple(map(str, each.classes.tolist())) for name, each in labels.items()}
    if len(set(named.values())) > 1:
        raise InputError(f"outputs {', '.join(map(repr, named))} name the classes differently. Export the model again.")
    classes = next(iter(named.values()), None)
    if classes and len(set(classes)) < len(classes):
        raise InputError(f"output {next(iter(named))!r} gives two classes one label. Export the model with its scores.")
    return classes
