"""Alibi's CEM, as `Explanation.to_json()` writes it: values without names, in the units that the explainer saw."""

from collections.abc import Iterator
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.item import Entry, Json


def recognises(value: Json) -> bool:
    return isinstance(value.get("meta"), dict) and isinstance(value.get("data"), dict)


def entries(value: Json, features: FeatureSet) -> Iterator[Entry]:
    """A pertinent negative is a counterfactual. A pertinent positive keeps the original's class: a semi-factual."""
    data, settings = value["data"], value["meta"].get("params")
    if "X" not in data or not {"PN", "PP"} & data.keys():
        raise InputError(f"it is from Alibi's {shown(value['meta'].get('name'))}, and only CEM's JSON can be read.")
    mode = settings.get("mode") if isinstance(settings, dict) else None
    original = _instance(data["X"])
    if mode == "PP" or (mode is None and data.get("PP") is not None):
        yield Entry(point=_instance(data.get("PP")), original=original, kind="semifactual")
    else:
        outcomes = data.get("X_pred"), data.get("PN_pred")
        yield Entry(point=_instance(data.get("PN")), original=original, kind="counterfactual", outcomes=outcomes)


def _instance(batch: Any) -> Any:
    """CEM explains a batch of one."""
    return batch[0] if isinstance(batch, list) and len(batch) == 1 and isinstance(batch[0], list) else batch
