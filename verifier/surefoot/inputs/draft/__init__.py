"""Drafting a feature file from a model and a table of data."""

from dataclasses import dataclass

from surefoot.features import fields
from surefoot.features.file import parse_features
from surefoot.features.space import Space
from surefoot.graph.file import ModelFile
from surefoot.inputs.draft.columns import choose_columns
from surefoot.inputs.draft.guess import guess_feature
from surefoot.inputs.draft.scale import scale_warnings
from surefoot.inputs.draft.survey import survey
from surefoot.inputs.draft.text import guess_classes, toml_text
from surefoot.inputs.tables.source import Source, source_name


@dataclass(frozen=True)
class Draft:
    """`text` is a commented feature file that fits the model. It repeats the `warnings` in its first comment."""

    text: str
    warnings: tuple[str, ...]


def draft_features(model_file: ModelFile, data: Source, name: str | None = None, encoding: str | None = None) -> Draft:
    """Guess types, ranges, values and codes from the table `data`, which messages call `name`."""
    name = name or source_name(data)
    with fields.within(name, "data"):
        table = survey(data, [column.name for column in model_file.columns if column.name], encoding)
        inputs, label, doubts = choose_columns(model_file, table)
        guesses = [guess_feature(one) for one in inputs]
    classes = guess_classes(model_file, label)
    warnings = [*table.warnings, *doubts, *(warning for guess in guesses for warning in guess.warnings)]
    space = Space(parse_features(toml_text([], classes, guesses), f"The draft from {name}"), model_file)
    warnings += scale_warnings(space, inputs, table.sample)
    heading = [f"Drafted by `surefoot init` for {model_file.name}, from {table.rows:,} rows of {name}."]
    return Draft(toml_text(heading + [f"WARNING: {text}" for text in warnings], classes, guesses), tuple(warnings))
