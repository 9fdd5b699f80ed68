"""Drafting a feature file from a model and a table of data."""

from dataclasses import dataclass

from surefoot.features import fields
from surefoot.features.file import default_features, parse_features
from surefoot.features.space import Space
from surefoot.graph.file import ModelFile
from surefoot.inputs.draft.columns import choose_columns
from surefoot.inputs.draft.guess import guess_feature
from surefoot.inputs.draft.names import guess_from_names
from surefoot.inputs.draft.probe import is_coded, sample_vectors, scale_warnings, usual_amount
from surefoot.inputs.draft.realism import guess_rules, guess_spread
from surefoot.inputs.draft.survey import survey
from surefoot.inputs.draft.text import guess_classes, guess_range, toml_text
from surefoot.inputs.tables.source import Source, source_name


@dataclass(frozen=True)
class Draft:
    """`text` is a commented feature file that fits the model. It repeats the `warnings` in its first comment."""

    text: str
    warnings: tuple[str, ...]


def draft_features(model_file: ModelFile, data: Source, name: str | None = None, encoding: str | None = None) -> Draft:
    """Guess a feature file from the table `data`, which messages call `name`."""
    name, columns = name or source_name(data), model_file.columns
    with fields.within(name, "data"):
        wanted = [column.name for column in columns if column.name]
        table = survey(data, wanted, encoding, blanks=all(column.missing for column in columns))
        inputs, label, doubts = choose_columns(model_file, table)
        guesses = [guess_feature(one) for one in inputs]
    model = guess_classes(model_file, label)
    plain = parse_features(toml_text([], model, guesses), f"The draft from {name}")
    space = Space(default_features(model_file, plain), model_file)
    vectors = sample_vectors(space, inputs, table.sample)
    codes = {code for guess in guesses for code in guess.keys.get("codes", ()) if code < 0}
    guesses = [guess_feature(one, is_coded(space, one, vectors), codes) for one in inputs]

    if (amount := usual_amount(space, vectors, predicted=label is not None and len(label.words) > 2)) is not None:
        model = guess_range(amount)
    warnings = [*table.warnings, *doubts, *(warning for guess in (model, *guesses) for warning in guess.warnings)]
    warnings += scale_warnings(space, vectors) if amount is None else []

    time, numbers = guess_from_names(guesses), {}
    for one, guess in zip(inputs, guesses, strict=True):
        if "range" in guess.keys:
            numbers[one.name] = table.numbers(one.summary.name, guess.keys.get("codes", ()))
            guess_spread(guess, numbers[one.name])
    heading = [f"Drafted by `surefoot init` for {model_file.name}, from {table.rows:,} rows of {name}."]
    heading += [f"WARNING: {text}" for text in warnings]
    return Draft(toml_text(heading, model, guesses, time, guess_rules(guesses, numbers)), tuple(warnings))
