"""Which columns of a table are the model's inputs."""

import re
from dataclasses import dataclass
from itertools import accumulate, product

import numpy as np

from surefoot.errors import InputError, suggestion
from surefoot.features.feature import Encoding, folded, shown
from surefoot.features.points import is_bookkeeping
from surefoot.graph.file import Column, ModelFile
from surefoot.inputs.draft.survey import Summary, Survey

PROBED_ROWS, MAX_PROBED_COLUMNS = 300, 200
_ENCODINGS: tuple[Encoding, ...] = ("index", "one_hot", "one_hot_drop_first")
_ID_NAME = re.compile(r"[_ ](?i:id)$|[a-z]I[Dd]$")
_LABEL_NAME = re.compile(r"y|label|target|class|outcome|result|decision|approved|default")


@dataclass(frozen=True)
class Input:
    """A column that feeds the model, with what the graph says of it, or the `encoding` that it seems to need."""

    name: str
    summary: Summary
    column: Column
    encoding: Encoding | None = None


Choice = tuple[list[Input], Summary | None, list[str]]
"""The inputs, the left-over column that seems to hold the classes or the amounts, and warnings."""


def choose_columns(model_file: ModelFile, table: Survey) -> Choice:
    """By the graph's names where the table has them. Otherwise in the table's order, without its label."""
    spellings = {folded(name): summary for name, summary in table.columns.items()}
    candidates = [summary for name, summary in table.columns.items() if not is_bookkeeping(name)]
    names = [column.name or "" for column in model_file.columns]
    missing, taken = [name for name in names if folded(name or "\0") not in spellings], set(map(folded, names))
    if not missing:
        pairs = zip(names, model_file.columns, strict=True)
        inputs = [Input(name, spellings[folded(name)], one) for name, one in pairs]
        spare = [summary for summary in candidates if all(summary is not one.summary for one in inputs)]
        return inputs, _label(model_file, spare), []
    if all(missing) and len(missing) < len(model_file.columns):
        hint = suggestion(missing[0], [summary.name for summary in candidates if folded(summary.name) not in taken])
        raise InputError(f"it has no column for the model's input {shown(missing[0])}.{hint}")
    label = _label(model_file, candidates)
    unlabelled = [summary for summary in candidates if summary is not label]
    numeric = [summary for summary in candidates if summary.is_numeric]
    plain = [summary for summary in unlabelled if not _ID_NAME.search(summary.name)]
    attempts = [plain, unlabelled, candidates, [one for one in plain if one.is_numeric], numeric, candidates[:-1]]
    if predicted := _predicted_column(model_file, table, [one for one in plain if one.is_numeric]):
        label, attempts = predicted, [[one for one in plain if one.is_numeric and one is not predicted]]
    sure = label is not None and (_is_named(label) or set(label.words) == set(model_file.classes or ()))
    # Without the first value, so many tables fit by chance that it is tried last, unless the label is plain to see.
    tries = [
        *product(attempts[:1] * sure, _ENCODINGS),
        *product(attempts, _ENCODINGS[:2]),
        *product(attempts, _ENCODINGS),
    ]
    for columns, encoding in tries:
        if inputs := _fitted(model_file, columns, encoding):
            left_out = [summary for summary in candidates if all(summary is not column for column in columns)]
            return inputs, predicted or _label(model_file, left_out), _warnings(inputs, left_out, label)
    listed = ", ".join(summary.name for summary in candidates[:30])
    raise InputError(
        f"{model_file.name} takes {len(model_file.columns)} inputs, but the table has {len(candidates)} columns "
        f"({listed}). Keep only the model's inputs, in its order, and perhaps the label."
    )


def _fitted(model_file: ModelFile, columns: list[Summary], encoding: Encoding) -> list[Input]:
    """The inputs, if the columns make just as many as the model takes when their words are encoded so."""
    dropped = encoding == "one_hot_drop_first"
    widths = [1 if one.is_numeric or encoding == "index" else len(one.words) - dropped for one in columns]
    in_graph = any(column.categories for column in model_file.columns)
    if sum(widths) != len(model_file.columns) or not all(widths) or (in_graph and encoding != "index"):
        return []
    firsts = (model_file.columns[place] for place in accumulate(widths[:-1], initial=0))
    return [
        Input(one.name, one, first, None if first.categories or first.bits == 1 or one.is_numeric else encoding)
        for one, first in zip(columns, firsts, strict=True)
    ]


def _predicted_column(model_file: ModelFile, table: Survey, columns: list[Summary]) -> Summary | None:
    """Where there is one column too many: that which the model's one output predicts from the rest, if any does."""
    if model_file.classes or not model_file.network.outputs == 1 == len(columns) - model_file.network.inputs:
        return None
    matrix = np.array([table.numbers(one.name)[:PROBED_ROWS] for one in columns[:MAX_PROBED_COLUMNS]]).T
    matrix, unexplained = matrix[np.isfinite(matrix).all(axis=1)], {}
    for place, amounts in enumerate(matrix.T if matrix.shape[1] == len(columns) else ()):
        if len(np.unique(amounts)) > 2:
            errors = model_file.run(np.delete(matrix, place, axis=1))[:, 0] - amounts
            unexplained[place] = np.nan_to_num(np.mean(errors**2) / amounts.var(), nan=np.inf)
    best = min(unexplained, key=unexplained.__getitem__, default=None)
    return columns[best] if best is not None and unexplained[best] < 0.8 else None


def _is_named(summary: Summary) -> bool:
    return _LABEL_NAME.fullmatch(folded(summary.name)) is not None


def _label(model_file: ModelFile, columns: list[Summary]) -> Summary | None:
    """The column with one value for each class; of several, the one whose values, name or place say so."""
    count = max(model_file.network.outputs, 2)

    def likelihood(summary: Summary) -> tuple[bool, bool, bool, bool]:
        same = not summary.is_numeric and set(summary.words) == set(model_file.classes or ())
        return _is_named(summary), same, summary is columns[-1], summary is columns[0]

    likely = [summary for summary in columns if len(summary.words) == count and any(likelihood(summary))]
    return max(likely, key=likelihood, default=None)


def _warnings(inputs: list[Input], left_out: list[Summary], label: Summary | None) -> list[str]:
    warnings = []
    if others := [summary.name for summary in left_out if summary is not label]:
        warnings.append(
            f"The model does not name its inputs, so these were guessed not to be any: {', '.join(others)}."
        )
    if encoded := [one for one in inputs if one.encoding]:
        warnings.append(
            f"The model takes numbers for {', '.join(one.name for one in encoded)}. The draft assumes "
            f'encoding = "{encoded[0].encoding}" with the values sorted, and the features in the table\'s order. '
            "Check both against the code that trained the model."
        )
    return warnings
