"""Alibi's explanations, as `to_json()` writes them: values without names, in the units that the explainer saw."""

from collections.abc import Iterator
from itertools import zip_longest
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
    if "cf" in data:
        yield from _counterfactuals(data)
        return
    if "X" not in data or not {"PN", "PP"} & data.keys():
        raise InputError(f"it is from Alibi's {shown(value['meta'].get('name'))}, which gives no counterfactual.")
    mode = settings.get("mode") if isinstance(settings, dict) else None
    original = _instance(data["X"])
    if mode == "PP" or (mode is None and data.get("PP") is not None):
        yield Entry(point=_instance(data.get("PP")), original=original, kind="semifactual")
    else:
        outcomes = data.get("X_pred"), data.get("PN_pred")
        yield Entry(point=_instance(data.get("PN")), original=original, kind="counterfactual", outcomes=outcomes)


def _counterfactuals(data: Json) -> Iterator[Entry]:
    """Counterfactual and CounterfactualProto leave out the original. CounterfactualRL has it, for a whole batch."""
    found, start = (part if isinstance(part, dict) else {} for part in (data["cf"], data.get("orig")))
    parts = found.get("X"), start.get("X"), start.get("class", data.get("orig_class")), found.get("class")
    batched = isinstance(parts[0], list) and parts[0] and isinstance(parts[0][0], list)
    columns = (part if isinstance(part, list) and batched else [part] for part in parts)
    for point, original, old, new in zip_longest(*columns):
        yield Entry(point=point, original=original, kind="counterfactual", outcomes=(_scalar(old), _scalar(new)))


def _scalar(value: Any) -> Any:
    return _scalar(value[0]) if isinstance(value, list) and len(value) == 1 else value


def _instance(batch: Any) -> Any:
    """CEM explains a batch of one."""
    return batch[0] if isinstance(batch, list) and len(batch) == 1 and isinstance(batch[0], list) else batch
