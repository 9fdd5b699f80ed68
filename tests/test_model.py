import inspect
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from surefoot import InputError, Model, PlanResult, verify
from tests.classifiers import linear, make_model
from tests.networks import save_onnx


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "m.onnx", linear([1, 0.5], 0), favourable="yes")


def test_every_public_method_spells_out_its_options():
    for function in (verify, *(member for _, member in inspect.getmembers(Model, inspect.isroutine))):
        if not function.__name__.startswith("_"):
            assert inspect.getfullargspec(inspect.unwrap(function)).varkw is None
            assert not hasattr(function, "__signature__")


def test_a_point_may_be_a_mapping_a_sequence_or_a_pandas_row(model):
    table = pd.DataFrame([{"id": 7, "x1": 0.25, "x0": 0.5}])
    points = [{"x1": 0.25, "x0": 0.5}, (0.5, 0.25), np.float32([0.5, 0.25]), table.iloc[0]]
    results = [model.check(point, np.float32(0.25)) for point in points]
    assert all(result.counterexample == results[0].counterexample is not None for result in results)
    assert [result.id for result in results] == [1, 1, 1, 7]


def test_results_are_plain_json_with_the_public_fields(model):
    results = {
        "verdict delta target counterexample evidence feasible problems": model.check([0.5, 0], 0.1, certificate=True),
        "proved refuted counterexample": model.radius([0.5, 0]),
        "status point changes delta cost cost_lower_bound optimal evidence radius": model.generate(
            [-0.5, 0], 0.01, radius=True
        ),
        "status point ranges alternatives": model.generate([-0.5, 0], 0.01, kind="semifactual"),
    }
    for names, result in results.items():
        row = result.to_dict()
        assert json.loads(json.dumps(row, allow_nan=False)) == row
        assert {"id", "seconds", "reason", *names.split()} <= row.keys() and "certificate" not in row


def test_numpy_scalars_never_reach_a_row():
    row = PlanResult(status="found", optimal=np.True_, point={"x": np.int64(3)}).to_dict()
    assert row["optimal"] is True and json.dumps(row["point"]) == '{"x": 3}'


def test_a_model_without_names_answers_in_the_callers_names(tmp_path):
    path = save_onnx(tmp_path / "m.onnx", linear([1, 1], 0))
    for point, names in [({"height": 1, "width": 1}, ["height", "width"]), ([1, 1], ["x0", "x1"])]:
        result = Model.load(path).check(point, 2, certificate=True)
        assert (list(result.counterexample), result.target) == (names, "1")
        assert verify(path, result.certificate)


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"delta": -0.1}, "delta"),
        ({"delta": float("nan")}, "delta"),
        ({"delta": float("inf")}, "delta"),
        ({"delta": 10**400}, "delta"),
        ({"delta": "0.1"}, "delta"),
        ({"delta": None}, "delta"),
        ({"timeout": -1}, "timeout"),
        ({"time_out": 1}, "time_out"),
        ({"engine": "fast"}, "engine"),
        ({"solver": "cplex"}, "solver"),
        ({"threads": 0}, "threads"),
        ({"noise": "some"}, "noise"),
        ({"noise": "changed"}, "original"),
        ({"target": "perhaps"}, "target"),
    ],
)
def test_a_bad_option_is_named(model, arguments, field):
    with pytest.raises(InputError, match=field) as caught:
        model.check([0.5, 0], **{"delta": 0.1} | arguments)
    assert caught.value.field == field


@pytest.mark.parametrize(
    "arguments", [{"kind": "semi"}, {"vary": ["x0"]}, {"budget": 1, "kind": "semifactual"}], ids=lambda a: next(iter(a))
)
def test_options_of_the_other_kind_are_refused(model, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        model.generate([0.5, 0], 0.1, **arguments)


def test_a_bundled_model_loads_by_name_with_its_features():
    assert Model.load("heloc").features.favourable == "Good"
    with pytest.raises(InputError, match="Did you mean 'heloc'"):
        Model.load("helok")


def test_the_model_imports_nothing_heavy():
    heavy = "{'fastapi', 'torch', 'sqlalchemy', 'sklearn', 'matplotlib', 'pandas', 'pulp', 'highspy', 'PIL'}"
    code = f"import sys; from surefoot import Model; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
