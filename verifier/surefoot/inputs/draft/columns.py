"""Which columns of a table are the model's inputs."""

import re
from dataclasses import dataclass

from surefoot.errors import InputError, suggestion
from surefoot.features.feature import Encoding, folded, shown
from surefoot.features.points import is_bookkeeping
from surefoot.graph.file import ModelFile
from surefoot.inputs.draft.survey import Summary, Survey

_ID_NAME = re.compile(r"[_ ](?i:id)$|[a-z]I[Dd]$")
_LABEL_NAME = re.compile(r"y|label|target|class|outcome|result|decision|approved|default")


@dataclass(frozen=True)
class Input:
    """A column that feeds the model, with the graph's `categories` for it, or the `encoding` that it seems to need."""

    name: str
    summary: Summary
    categories: tuple[str | int, ...] | None = None
    encoding: Encoding | None = None


Choice = tuple[list[Input], Summary | None, list[str]]
"""The inputs, the left-over column that seems to hold the classes, and warnings."""


def choose_columns(model_file: ModelFile, table: Survey) -> Choice:
    """By the graph's names where the table has them. Otherwise in the table's order, without its label."""
    spellings = {folded(name): summary for name, summary in table.columns.items()}
    candidates = [summary for name, summary in table.columns.items() if not is_bookkeeping(name)]
    names = [column.name or "" for column in model_file.columns]
    missing, taken = [name for name in names if folded(name or "\0") not in spellings], set(map(folded, names))
    if not missing:
        pairs = zip(names, model_file.columns, strict=True)
        inputs = [Input(name, spellings[folded(name)], one.categories) for name, one in pairs]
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
    for columns in attempts:
        if inputs := _fitted(model_file, columns):
            left_out = [summary for summary in candidates if all(summary is not column for column in columns)]
            return inputs, _label(model_file, left_out), _warnings(inputs, left_out, label)
    listed = ", ".join(summary.name for summary in candidates[:30])
    raise InputError(
        f"{model_file.name} takes {len(model_file.columns)} inputs, but the table has {len(candidates)} columns "
        f"({listed}). Keep only the model's inputs, in its order, and perhaps the label."
    )


def _fitted(model_file: ModelFile, columns: list[Summary]) -> list[Input] | None:
    if len(columns) == len(model_file.columns):
        pairs = zip(columns, (column.categories for column in model_file.columns), strict=True)
        return [Input(one.name, one, known, None if known or one.is_numeric else "index") for one, known in pairs]
    width = sum(1 if summary.is_numeric else len(summary.words) for summary in columns)
    if width == len(model_file.columns) and not any(column.categories for column in model_file.columns):
        return [Input(summary.name, summary, None, None if summary.is_numeric else "one_hot") for summary in columns]
    return None


def _label(model_file: ModelFile, columns: list[Summary]) -> Summary | None:
    """The column with one value for each class; of several, the one whose values, name or place say so."""
    count = max(model_file.network.outputs, 2)

    def likelihood(summary: Summary) -> tuple[bool, bool, bool, bool]:
        named = _LABEL_NAME.fullmatch(folded(summary.name)) is not None
        same = not summary.is_numeric and set(summary.words) == set(model_file.classes or ())
        return named, same, summary is columns[-1], summary is columns[0]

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
