"""DiCE's JSON: that of `CounterfactualExplanations` in versions 1.0 and 2.0, and that of `CounterfactualExamples`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import Feature, folded
from surefoot.features.file import FeatureSet
from surefoot.features.points import read_value
from surefoot.inputs.explanations.item import Entry, Json
from surefoot.inputs.explanations.rounding import is_dust, nearest_possible


def recognises(value: Json) -> bool:
    return bool({"cfs_list", "cf_examples_list", "final_cfs_list"} & value.keys())


def desired_ranges(value: Json) -> list[Any]:
    with suppress(InputError):  # Reading the entries speaks of that.
        return [header["desired_range"] for header, _, _ in _cases(value) if header.get("desired_range")]
    return []


def _cases(value: Json) -> list[tuple[Json, Any, Any]]:
    """For each applicant: the settings, their row, and the rows of their counterfactuals."""
    if "cfs_list" not in value:
        examples = map(_decoded, _listed(value, "cf_examples_list")) if "cf_examples_list" in value else [value]
        return list(map(_example, examples))
    people, found = _listed(value, "test_data"), _listed(value, "cfs_list")
    if len(people) != len(found):
        raise InputError(f"test_data has {len(people)} applicants, but cfs_list has {len(found)}.")
    return [(value, person, rows) for person, rows in zip(people, found, strict=True)]


def entries(value: Json, features: FeatureSet) -> Iterator[Entry]:
    cases = _cases(value)
    regression = any(header.get("model_type") == "regressor" or header.get("desired_range") for header, _, _ in cases)
    if regression and not features.target_range:
        raise InputError("it explains a regression, but the model is read as a classifier. Give --target-range.")
    read = [entry for header, person, rows in cases for entry in _applicant(header, features, person, rows)]
    if not any("test_instance_df" in header for header, _, _ in cases):
        _check_order(read, features)
    return iter(read)


def _example(example: Json) -> tuple[Json, Any, Any]:
    if "test_instance_df" in example:
        return example, _frame(example["test_instance_df"]), _frame(example.get("final_cfs_df"))
    return example, _listed(example, "test_instance_list"), example.get("final_cfs_list")


def _check_order(read: list[Entry], features: FeatureSet) -> None:
    """DiCE names the columns in the query's order, but lists a counterfactual's values in the training table's.

    So names in another order than the model's are believed only if the values fit them better than they fit that order.
    """
    known, lead, doubted = {folded(one.name): one for one in features.features}, 0, False
    for entry in read:
        if isinstance(entry.point, dict) and isinstance(entry.original, dict):
            named = {folded(name): cell for name, cell in entry.point.items()}
            start = {folded(name): cell for name, cell in entry.original.items()}
            if named.keys() == known.keys() and (other := dict(zip(known, named.values(), strict=True))) != named:
                lead += sum(
                    _fit(one, named[key], start.get(key)) - _fit(one, other[key], start.get(key))
                    for key, one in known.items()
                )
                doubted = True
    if doubted and lead <= 0:
        raise InputError(
            "the order of its columns is in doubt. Its feature_names are not in the model's order, and DiCE lists a "
            "counterfactual's values in the training table's order, whatever the query's. Give DiCE a query with its "
            "columns in that order, or audit final_cfs_df as a table."
        )


def _fit(feature: Feature, cell: Any, start: Any) -> int:
    """One point for a value that the feature can have, and one for being the applicant's own."""
    try:
        value = read_value(feature, cell)
        return is_dust(value, nearest_possible(feature, value)) + is_dust(value, read_value(feature, start))
    except InputError:
        return 0


def _applicant(header: Json, features: FeatureSet, person: Any, rows: Any) -> Iterator[Entry]:
    """One entry for each of an applicant's counterfactuals; or one without a point, if there are none."""
    original, start = _named(header, features, person[0] if isinstance(person, list) and person else person)
    for place, row in enumerate(rows if isinstance(rows, list) and rows else [rows or None]):
        point, reached = _named(header, features, row)
        outcomes = (None, None) if features.target_range else (start, reached)
        yield Entry(point=point, original=original, kind="counterfactual", outcomes=outcomes, same_applicant=place > 0)


def _named(header: Json, features: FeatureSet, row: Any) -> tuple[Any, Any]:
    """A row's values, under their names if the file has any, and apart from those its outcome."""
    interface, names = header.get("data_interface"), header.get("feature_names_including_target")
    outcome = str(interface.get("outcome_name")) if isinstance(interface, dict) else ""
    if isinstance(row, list) and isinstance(names, list) and len(names) == len(row):
        row = dict(zip(map(str, names), row, strict=True))
    if isinstance(row, dict):
        return {name: cell for name, cell in row.items() if name != outcome}, row.get(outcome)
    if isinstance(row, list) and len(row) == len(features.names) + 1:
        return row[:-1], row[-1]
    return row, None


def _frame(text: Any) -> list[Json]:
    """The rows of a data frame that pandas wrote column by column."""
    columns = _decoded(text) if text else {}
    if not all(isinstance(column, dict) for column in columns.values()):
        raise InputError("one of its tables is not laid out as DiCE writes them.")
    labels: Json = next(iter(columns.values()), {})
    return [{name: column.get(label) for name, column in columns.items()} for label in labels]


def _decoded(text: Any) -> Json:
    """Version 1.0 nests JSON as text."""
    try:
        value = json.loads(text) if isinstance(text, str) else text
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError("one of its examples is not a JSON object.")
    return value


def _listed(value: Json, key: str) -> list[Any]:
    if not isinstance(value.get(key), list):
        raise InputError(f"DiCE's JSON has a list under {key!r}, and this has none.")
    return value[key]
