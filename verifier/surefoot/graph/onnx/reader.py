"""From a path to a `ModelFile` that onnxruntime agrees with."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime

from surefoot.errors import InputError
from surefoot.graph.file import ModelFile
from surefoot.graph.onnx.agreement import Disagreement, check_scores, samples
from surefoot.graph.onnx.batches import COUPLED, batch_size
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.declarations import check_declared_shapes
from surefoot.graph.onnx.final import undressed
from surefoot.graph.onnx.folding import ROWS, check_constants
from surefoot.graph.onnx.fusions import refuse_dead_ends
from surefoot.graph.onnx.graph import read_graph
from surefoot.graph.onnx.inputs import Input, Layout, fixed_batch, input_values, read_inputs, without_batch
from surefoot.graph.onnx.missing import missing_columns
from surefoot.graph.onnx.node import Context
from surefoot.graph.onnx.outputs import read_outputs
from surefoot.graph.onnx.pieces import Comparisons, check_pieces
from surefoot.graph.onnx.rewrites import check_rewrites
from surefoot.graph.onnx.runtime import exposing
from surefoot.graph.onnx.source import Source, read_source


def read_onnx(path: str | Path, again: bool = False) -> ModelFile:
    """Read a piecewise linear network. Raises InputError, naming the file and the node, for anything else.

    A graph that is read `again`, with other weights, is compared with onnxruntime as a whole and not piece by piece.
    """
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 32):  # fuses a Pad, or a float64 factor, wrongly
        raise InputError(f"onnxruntime {onnxruntime.__version__} miscomputes some graphs. Install 1.32 or later.")
    path = Path(path)
    try:
        source = read_source(path)
        inputs = read_inputs(source.model.graph)
        try:
            return _read_model(path.name, source, inputs, again)
        except InputError:
            if any(each.batch and each.batch > 1 for each in inputs):
                with suppress(InputError):
                    return _read_model(path.name, source, without_batch(inputs), again)
            raise
    except InputError as error:
        raise InputError(f"{path.name or path}: {error}", field="model") from error.__cause__


@np.errstate(all="ignore")
def _read_model(name: str, source: Source, inputs: Sequence[Input], again: bool) -> ModelFile:
    builder = Builder(sum(each.size for each in inputs))
    context = Context(source.expanded, builder, fixed_batch(inputs), drifts=again)
    values = read_graph(source.expanded.graph, input_values(inputs), context)
    refuse_dead_ends(context, values)
    output = read_outputs({name: undressed(context, name, value) for name, value in values.items()}, builder)
    layout = Layout(inputs, builder.categories)
    network = builder.finish(output.logits, layout.placements())
    blur, comparisons = 0.0, Comparisons()
    if again:
        from surefoot.graph.onnx.folded_tables import blur_of_tables

        blur = blur_of_tables(context)
    else:
        check_pieces(context, [*values, output.name], comparisons)
    check_constants(context, layout)
    fixed = batch_size(context, layout, output.name)
    if not again:
        sizes = (fixed,) if fixed else (1, ROWS)
        check_declared_shapes(context, layout, sizes)
        check_rewrites(context, layout, comparisons, sizes)
    if source.expanded is not source.model:
        from surefoot.graph.onnx.expansion import check_expansion

        check_expansion(source.model, source.expanded)
    runner = output.runner(exposing(source.model, [output.name]), layout, fixed)  # a file may give only the label
    points = samples(network, output.head, layout)
    alone = np.vstack([runner(point) for point in points])
    try:
        check_scores(network, output, points, np.stack([alone, alone if fixed == 1 else runner(points)]))
    except Disagreement:
        check_scores(network, output, points, alone)
        raise InputError(COUPLED) from None
    bare = output.head == "none" and not output.classes
    regressor = bare and any(node.proto.op_type.endswith("Regressor") for node, _ in context.read)
    meaning = "logits"
    if output.head == "none" and not regressor:
        from surefoot.graph.onnx.meanings import meaning_of

        meaning = meaning_of(context, output, network, lambda count: runner(samples(network, "none", layout, count)))
    return ModelFile(
        name=name,
        network=network,
        head=output.head,
        columns=layout.columns(missing_columns(context, layout, values)),
        shape=inputs[0].shape,
        classes=output.classes,
        sha256=source.sha256,
        external=source.external,
        run=runner,
        mirrored=output.logits.size < output.scores.layout.size,
        normalised=output.normalised,
        regressor=regressor or (meaning == "neither" and network.outputs == 1),
        probabilities=meaning == "probabilities",
        rescaled=meaning in ("signs", "neither") or output.scores.curved,
        gain=output.scores.gain,
        shift=output.scores.shift,
        blur=blur,
    )
