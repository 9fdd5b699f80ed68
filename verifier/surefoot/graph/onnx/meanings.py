"""Whether outputs without a head are logits or probabilities, or cannot be shown to be either.

A probability that is taken for a logit would give everybody the second class, and a file can spell one out in endless
ways. So an output of curves, trees or tables is a logit only on evidence: it changes its sign, or is a weighted sum.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from surefoot.graph.curves import Smooth
from surefoot.graph.layers import Affine, Floats, Network, Relu
from surefoot.graph.onnx.agreement import SAMPLES
from surefoot.graph.onnx.node import Context
from surefoot.graph.onnx.outputs import Output
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.ranges import WIDE, holds_probabilities, range_by_layers, range_by_nodes

Meaning: TypeAlias = Literal["logits", "signs", "probabilities", "neither"]
"""With "signs", the class turns at 0, but the scale is a curve's and not that of a logit."""

DUST = 1e-4
DIVISORS = (("Div", 1), ("Reciprocal", 0))
FEW, MANY = SAMPLES, 512
"""Samples: those that every file is run on, and those for a file that leaves doubt."""


@np.errstate(all="ignore")
def meaning_of(context: Context, output: Output, network: Network, run: Callable[[int], Floats]) -> Meaning:
    """`run` gives the outputs, less their cut, for so many samples."""

    @cache
    def seen(count: int) -> Floats:
        return (rows := run(count))[np.isfinite(rows).all(axis=1)]

    if network.outputs == 1 and len(output.classes or ()) > 1:  # a label that compares the output with 0
        return "logits"
    if output.scores.curved:
        return "logits" if _changes_sign(seen(FEW)) or _changes_sign(seen(MANY)) else "neither"
    shown = _of_one if network.outputs == 1 else _of_several
    if meaning := shown(context, output.name, network, seen):
        return meaning
    if any(_looks_like_a_share(output, network, seen, whole) for whole in (1, 100)):
        return "neither"
    if output.logits.weighted and _has_both_signs(network):  # only weights of one sign make a vote
        return "logits"
    if network.kinds <= {Relu}:
        ends = range_by_nodes(context, output.name)
        return "neither" if 0 < np.ptp(ends) < WIDE / 2 and not _changes_sign(ends) else "logits"
    signed = _changes_sign if network.outputs == 1 else lambda each: np.any(each < -DUST)
    if not any(map(signed, _results(context, output.name, network, seen))):
        return "neither"
    last = [layer for layer in network.layers if not isinstance(layer, Affine | Relu)][-1]
    return "signs" if isinstance(last, Smooth) and not output.logits.weighted else "logits"


def _looks_like_a_share(output: Output, network: Network, seen: Callable[[int], Floats], whole: int) -> bool:
    """Whether the samples stay from 0 to the `whole`, and pass its middle; or rest at an end of a ramp of ReLUs.

    A product that rests at the upper end is as likely a logit with a round bias.
    """
    if not all(_within_unit(seen(count) / whole) for count in (FEW, MANY)):
        return False
    shares = seen(MANY) / whole
    rests = np.all((shares < DUST) | (shares > 1 - DUST) & (not output.logits.weighted))
    return _changes_sign(shares - 0.5) or (_has_both_signs(network) and bool(rests))


def _results(context: Context, name: str, network: Network, seen: Callable[[int], Floats]) -> Iterator[Floats]:
    """Numbers that the outputs reach. Ranges count only for steps and trees: through curves they are far too wide."""
    value = context.wires[name].value if name in context.wires else None
    if isinstance(value, Piecewise) and value.is_steps:
        yield range_by_nodes(context, name)
    if not any(isinstance(layer, Smooth) for layer in network.layers):
        yield range_by_layers(network)
    yield from map(seen, (FEW, MANY))


def _of_one(context: Context, name: str, network: Network, _: object) -> Meaning | None:
    low, high = ends = range_by_nodes(context, name)
    if any(_within_unit(each) and _changes_sign(each - 0.5) for each in (ends, range_by_layers(network))):
        return "probabilities"
    if any(map(holds_probabilities, context.made)) and (low > -DUST or high < DUST):
        return "probabilities" if low > -DUST and DUST < high < 1 + DUST else "neither"
    return None


def _of_several(context: Context, name: str, network: Network, seen: Callable[[int], Floats]) -> Meaning | None:
    """Probabilities sum to 1 on the samples, and their operators keep them within [0, 1] or divide them by a sum."""
    ends = range_by_nodes(context, name)
    if all(_within_unit(each := seen(count)) and np.allclose(each.sum(axis=1), 1, 0, DUST) for count in (FEW, MANY)):
        divides = any((node.proto.op_type, at) in DIVISORS for node, _ in context.read for at in node.sources)
        shown = _within_unit(ends) or _within_unit(range_by_layers(network)) or divides
        return "probabilities" if shown and len(seen(MANY)) else "neither"
    return "neither" if any(map(holds_probabilities, context.made)) and ends[0] > -DUST else None


def _has_both_signs(network: Network) -> bool:
    """Among its last weights."""
    terms = last.terms if isinstance(last := network.layers[-1], Affine) else ()
    return any(weights.min() < 0 for _, weights in terms) and any(weights.max() > 0 for _, weights in terms)


def _within_unit(numbers: Floats) -> bool:
    return bool(np.all((numbers > -DUST) & (numbers < 1 + DUST)))


def _changes_sign(numbers: Floats) -> bool:
    return bool(np.any(numbers < -DUST) and np.any(numbers > DUST))
