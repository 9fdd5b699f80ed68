"""A fitted object as ONNX, by its own library's exporter."""

import copy
import io
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np

from surefoot.errors import InputError

Kinds: TypeAlias = Mapping[str, str]
"""For each column, in order: "float", "int", "bool" or "str"."""

OPSET = 15
"""The newest that onnxmltools writes."""


def library_of(fitted: Any) -> str | None:
    """That of the nearest base class with an exporter. XGBoost's estimators are scikit-learn's too."""
    homes = (kind.__module__.partition(".")[0] for kind in type(fitted).__mro__)
    return next((home for home in homes if home in _EXPORTERS), None)


def exported(fitted: Any, library: str, kinds: Kinds) -> bytes:
    name, (export, needs) = type(fitted).__name__, _EXPORTERS[library]
    try:
        with warnings.catch_warnings(action="ignore"):
            return export(fitted, kinds)
    except ImportError as error:
        advice = f"pip install 'surefoot[export]' brings {needs}."
        raise InputError(f"Exporting a {name} needs the module {error.name}. {advice}", "model") from None
    except Exception as error:  # Exporters raise whatever they meet.
        cause = " ".join(str(error).split())[:400]
        advice = "Check that it is fitted, and on these columns; or export it yourself, and load the file."
        raise InputError(f"{needs} cannot export this {name}: {cause} {advice}", "model") from error


def _scikit_learn(fitted: Any, kinds: Kinds) -> bytes:
    """One matrix; or an input for each column, where some are words or a step picks them by name."""
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    parts = [fitted, *fitted.get_params().values()]
    for part in parts:
        if (library := library_of(part)) in ("xgboost", "lightgbm"):
            _register(type(part), library)
    by_name = "str" in kinds.values() or any(hasattr(part, "transformers") for part in parts)
    inputs = [
        (name, (StringTensorType if kind == "str" else FloatTensorType)([None, 1])) for name, kind in kinds.items()
    ]
    types = inputs if by_name and hasattr(fitted, "feature_names_in_") else [("X", FloatTensorType([None, len(kinds)]))]
    model = convert_sklearn(fitted, "model", types, target_opset={"": 18, "ai.onnx.ml": 3})
    if len(types) == len(model.graph.input) > 1:
        _rename(model.graph, {given.name: name for given, name in zip(model.graph.input, kinds, strict=True)})
    return model.SerializeToString()


def _rename(graph: Any, names: Mapping[str, str]) -> None:
    """skl2onnx turns the likes of hyphens into underscores, but users know their columns by their own names."""
    for given in graph.input:
        given.name = names[given.name]
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]


def _register(kind: type, library: str) -> None:
    """Tell skl2onnx of a booster inside a pipeline."""
    from skl2onnx import update_registered_converter
    from skl2onnx.common import shape_calculator as shapes

    if library == "xgboost":
        from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost as convert
    else:
        from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm as convert
    options: dict[str, Any]
    if hasattr(kind, "predict_proba"):
        shape, options = shapes.calculate_linear_classifier_output_shapes, {"nocl": [False], "zipmap": [True, False]}
    else:
        shape, options = shapes.calculate_linear_regressor_output_shapes, {"split": None}
    update_registered_converter(kind, f"Surefoot{kind.__name__}", shape, convert, options=options)


def _xgboost(fitted: Any, kinds: Kinds) -> bytes:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    fitted = copy.deepcopy(fitted)
    (fitted.get_booster() if hasattr(fitted, "get_booster") else fitted).feature_names = None  # It knows only f0, f1.
    types = [("X", FloatTensorType([None, len(kinds)]))]
    return convert_xgboost(fitted, "model", types, target_opset=OPSET).SerializeToString()


def _lightgbm(fitted: Any, kinds: Kinds) -> bytes:
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("X", FloatTensorType([None, len(kinds)]))]
    return convert_lightgbm(fitted, "model", types, target_opset=OPSET).SerializeToString()


def _catboost(fitted: Any, kinds: Kinds) -> bytes:
    with TemporaryDirectory() as folder:
        fitted.save_model(str(path := Path(folder, "model.onnx")), format="onnx")
        return path.read_bytes()


def _interpret(fitted: Any, kinds: Kinds) -> bytes:
    import ebm2onnx

    types = ["double" if kind == "float" else kind for kind in kinds.values()]
    named = dict(zip(fitted.feature_names_in_, types, strict=True))
    return ebm2onnx.to_onnx(fitted, named, predict_proba=hasattr(fitted, "classes_")).SerializeToString()


def _torch(fitted: Any, kinds: Kinds) -> bytes:
    module, example = torch_call(fitted, np.zeros((2, len(kinds))))
    options = {"input_names": ["X"], "dynamic_axes": {"X": {0: "rows"}}, "dynamo": False}
    sys.modules["torch"].onnx.export(module, (example,), stream := io.BytesIO(), **options)
    return stream.getvalue()


def torch_call(fitted: Any, rows: Any) -> tuple[Any, Any]:
    """A copy of the module for inference, and the rows as its argument. Whoever has a module has imported torch."""
    module, torch = copy.deepcopy(fitted).cpu().eval(), sys.modules["torch"]
    return module, torch.tensor(np.array(rows, dtype=np.float64)).to(next(module.parameters(), torch.zeros(0)).dtype)


_EXPORTERS: dict[str, tuple[Callable[[Any, Kinds], bytes], str]] = {
    "sklearn": (_scikit_learn, "skl2onnx"),
    "xgboost": (_xgboost, "onnxmltools"),
    "lightgbm": (_lightgbm, "onnxmltools"),
    "catboost": (_catboost, "CatBoost"),
    "interpret": (_interpret, "ebm2onnx"),
    "torch": (_torch, "torch.onnx"),
}
