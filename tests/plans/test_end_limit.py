"""The limit `end`, on a model that approves when income − debt + 20·(home is own) − 20·(home is rent) > 10.5."""

import pytest

from surefoot import InputError, Model, verify
from surefoot.features.file import parse_features
from surefoot_service.cli.limits import parse_limits
from tests.networks import save_onnx

FEATURES = """model = {favourable = "1"}
feature = [
    {name = "income", type = "integer", range = [0, 100]},
    {name = "debt", type = "integer", range = [0, 100], cost = 0.05},
    {name = "home", type = "category", values = ["free", "own", "rent"], encoding = "one_hot_drop_first"},
]"""
PERSON = {"income": 60, "debt": 70, "home": "free"}


@pytest.fixture
def model(tmp_path):
    return Model.load(save_onnx(tmp_path / "m.onnx", [([[1, -1, 20, -20]], [-10.5])]), parse_features(FEATURES))


def test_the_first_value_has_no_input(model):
    least = [next(n for n in range(101) if model.decide([n, 50, home]) == "1") for home in ("free", "own", "rent")]
    assert least == [61, 41, 81]


@pytest.mark.parametrize(
    ("limit", "plan"),
    [
        ("debt=10..40", [85, 70, "free"]),
        ("debt=end:10..40", [60, 40, "free"]),
        ("debt=end:72..80", [87, 72, "free"]),
        ("home=end:own|rent", [65, 70, "own"]),
    ],
)
def test_a_plan_ends_inside(model, tmp_path, limit, plan):
    found = model.generate(PERSON, 0.02, optimal=True, limits=parse_limits([limit]), certificate=True)
    assert list(found.point.values()) == plan
    assert verify(tmp_path / "m.onnx", found.certificate)
    found.certificate["claim"]["limits"] = {"income": {"end": [0, 59]}}
    assert not verify(tmp_path / "m.onnx", found.certificate)


def test_it_binds_the_approved_too_and_may_leave_no_plan(model):
    approved = PERSON | {"debt": 20}
    assert model.generate(approved, 0.02, optimal=True, limits={"debt": {"end": [0, 15]}}).point["debt"] == 15
    assert model.generate(approved, 0.02, limits={"debt": {"end": [0, 15], "change": "up"}}).status == "none_exists"
    with pytest.raises(InputError, match="Swap"):
        model.generate(PERSON, 0.02, limits={"debt": {"end": [40, 10]}})
