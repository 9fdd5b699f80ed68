"""A graph with an If is checked with its branches written out. But then it may be optimised otherwise than the file."""

from collections.abc import Iterable, Iterator

import onnx

from surefoot.errors import InputError
from surefoot.graph.onnx.fingerprints import fingerprint
from surefoot.graph.onnx.folding import tensors_of
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context
from surefoot.graph.onnx.runtime import optimised


def other_forms(
    context: Context, layout: Layout, level: str, checked: onnx.ModelProto, sizes: Iterable[int]
) -> Iterator[onnx.ModelProto]:
    """What onnxruntime runs of the file, for batches of these `sizes`, where that is not the `checked` graph.

    An If that it writes out itself loses the names inside, so a change could not be found there.
    """
    seen, taken = {fingerprint(checked.graph)}, sum(node.proto.op_type == "If" for node, _ in context.read)
    for rows in sizes:
        model = optimised(context.model.SerializeToString(), level)
        kept = _write_out(model, layout, rows)
        if (mark := fingerprint(model.graph)) not in seen:
            if kept < taken:
                raise InputError("onnxruntime computes a branch otherwise than it is written. Export it without If.")
            seen.add(mark)
            yield model


def _write_out(model: onnx.ModelProto, layout: Layout, rows: int) -> int:
    """Each If of an optimised model gives way to the nodes that it runs. Returns how many there were."""
    graph, count = model.graph, 0
    while conditions := {node.input[0] for node in graph.node if node.op_type == "If"}:
        truths, nodes = tensors_of(model, conditions, layout, rows, optimise=False), list[onnx.NodeProto]()
        for node in graph.node:
            if node.op_type != "If":
                nodes.append(node)
                continue
            count += 1
            side = "then_branch" if truths[node.input[0]].item() else "else_branch"
            branch = next(each.g for each in node.attribute if each.name == side)
            graph.initializer.extend(branch.initializer)
            ends = zip(branch.output, node.output, strict=True)
            nodes += [*branch.node, *(onnx.helper.make_node("Identity", [end.name], [name]) for end, name in ends)]
        written_out = onnx.GraphProto(node=nodes)
        del graph.node[:]
        graph.MergeFrom(written_out)
    return count
