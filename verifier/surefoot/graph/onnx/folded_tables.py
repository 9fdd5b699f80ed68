"""Refuses drift where the reader folds a table's entries into numbers that do not tell how far those can move.

Drift is measured by reading the file again with all its weights grown. That bounds a number which is one entry times a
factor plus a constant. It does not bound a sum of two entries, which may cancel, or a clipped or compared entry.
"""

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Context, Node, Wire, describe
from surefoot.graph.onnx.operators.steps import ENCODERS, LOOK_UPS, RULES
from surefoot.graph.onnx.piecewise.tensor import Piecewise

DRIFTED = " (drifted)"
"""Ends the name of each tensor of weights in a file that is read again."""


def check_tables(context: Context) -> None:
    held: set[Wire] = set()
    for wire in context.made:
        assert wire.node
        node, operator = wire.node, wire.node.proto.op_type
        places = [place for place, source in wire.sources.items() if source in held]
        folded = isinstance(wire.value, Piecewise) or context.views.get(wire) or operator in LOOK_UPS + ENCODERS
        if places and folded and operator in RULES and not (node.moves or _is_linear(node, places)):
            raise InputError(
                f"drift cannot be bounded, as {describe(node.proto)} merges, clips or compares the entries of score "
                "tables. Export it with one table for each feature, or leave drift out."
            )
        if (places and (folded or node.moves)) or (operator in LOOK_UPS and node.proto.input[0].endswith(DRIFTED)):
            held.add(wire)


def _is_linear(node: Node, places: list[int]) -> bool:
    """Whether each result is linear in one entry, when the operands at these places hold entries."""
    match node.proto.op_type:
        case "Where":
            return 0 not in places
        case "Div":
            return places == [0]
        case "Cast":
            return node.attribute("to") in (1, 11)
        case operator:
            return len(places) == 1 and operator in ("Identity", "Neg", "Scaler", "Add", "Sub", "Sum", "Mul")
