import pytest

from surefoot import verify
from tests.classifiers import linear, make_model

RULE = {"require": "change(x0) <= change(x1)"}


@pytest.mark.parametrize(
    ("settings", "point", "moved"),
    [
        ({"rules": [RULE]}, [0.9, 0.1, 0.5], ["x2"]),
        ({"rules": [RULE]}, [0.9, 0.1, 0], None),
        ({"max_features_changed": 2}, [0.9, 0.1, 0.5], ["x0", "x1"]),
        ({"rules": [RULE], "favourable": "no"}, [0.9, 0.9, 0.9], ["x0", "x1", "x2"]),
    ],
)
def test_a_refused_persons_semifactual_is_repaired_within_the_rules(tmp_path, settings, point, moved):
    model = make_model(tmp_path / "model.onnx", linear([1, 1, 1], -2), **{"favourable": "yes"} | settings)
    result = model.audit([point], [[0, 0, 0]], delta=0.01, kind="semifactual", repair=True, out=tmp_path / "out")
    repair = next(result.rows())["repair"]
    assert (list(repair["changes"]) if repair["status"] == "found" else None) == moved
    assert moved or "rule" in repair["reason"]
    assert verify(tmp_path / "model.onnx", result.folder)
