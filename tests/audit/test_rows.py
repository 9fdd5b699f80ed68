import pytest

from surefoot import InputError, Model, verify
from tests.audit.bank import MIXED
from tests.classifiers import linear, make_model
from tests.service.lender import APPLICANT, save_lender, surplus


def test_each_way_to_fail_is_told_apart_and_all_rows_count(bank):
    result = bank.audit(*MIXED, by="region")
    rows = list(result.rows())
    assert [(row["verdict"], row["causes"]) for row in rows] == [
        ("robust", []),
        ("not_robust", ["fragile"]),
        ("not_robust", ["invalid"]),
        ("not_robust", ["fragile", "lost_in_rounding", "infeasible", "unreachable"]),
        ("robust", ["unreachable"]),
        (None, ["not_found"]),
        (None, ["unreadable"]),
        ("robust", []),
    ]
    assert bank.loaded.check(APPLICANT, 0).to_dict().keys() <= rows[0].keys()
    assert rows[0]["radius"]["proved"] <= 0.0475 <= rows[0]["radius"]["refuted"]
    assert surplus(rows[1]["counterexample"]) <= 10.5 and "row 7" in rows[6]["error"]
    assert rows[3]["at_fault"]["impossible"] == ["income", "debt"] and rows[4]["at_fault"]["forbidden"] == ["age"]
    assert (result.share_robust, result.summary["sound"]) == (3 / 8, 2)
    groups = {group["group"]: (group["rows"], group["outcomes"]["robust"]) for group in result.summary["groups"]}
    assert groups == {"north": (3, 0), "south": (5, 3)}
    for point in result.summary["curve"]:
        truth = sum(margin > 10.5 + 200 * point["delta"] for margin in (20, 12, 5, 10.8, 30, 25))
        assert point["robust"] <= truth <= point["robust"] + point["unknown"] <= truth + 1


def test_failures_are_repaired_and_the_repairs_audited_against_a_new_model(bank):
    rows = list(bank.audit(*MIXED, repair=True, by="region").rows())
    assert [row["repair"] and surplus(row["repair"]["point"]) for row in rows] == [None, *[15] * 5, None, None]
    assert rows[1]["repair"]["extra_cost"] == pytest.approx(0.03) and rows[5]["repair"]["extra_cost"] is None
    stricter = Model.load(save_lender(bank.folder / "new.onnx", cut_off=13.5), bank.features)
    later = stricter.audit(bank.out, delta=0.02, out=bank.folder / "later", by="region")
    assert [row["outcome"] for row in later.rows()] == ["robust", *["not_robust"] * 5, "unreadable", "robust"]
    assert [row["group"] for row in later.rows()] == [row["group"] for row in rows]


def test_a_row_that_runs_out_of_time_is_a_band_and_never_robust(bank):
    result = bank.audit("a,70,50,37", timeout=0)
    assert result.summary["outcomes"]["unknown"] == 1 and result.share_robust == 0
    assert result.summary["curve"][20] == {"delta": 0.02, "robust": 0, "unknown": 1}
    assert verify(bank.model, bank.out)


def test_a_value_that_overflows_is_unknown_and_does_not_stall_the_radius(bank):
    assert [row["verdict"] for row in bank.audit("a,1e39,50,37", "b,70,50,37", timeout=6).rows()] == [
        "unknown",
        "robust",
    ]


def test_a_radius_without_time_still_starts_at_a_proved_delta(bank, monkeypatch):
    monkeypatch.setattr("surefoot.jobs.audit.row.RADIUS_SHARE", 0.0)
    (row,) = bank.audit("a,70,50,37").rows()
    assert row["radius"]["proved"] == 0.02 and verify(bank.model, bank.out)


@pytest.mark.parametrize("delta", [0, 1e308])
def test_the_ends_of_delta_give_a_record(bank, delta):
    assert bank.audit("a,70,50,37", delta=delta).share_robust == (delta == 0)
    assert verify(bank.model, bank.out)


def test_float_dust_is_no_change(bank):
    (row,) = bank.audit("a,63.00001,50.00002,36.99999", noise="changed").rows()
    assert (row["verdict"], row["causes"], list(row["changes"])) == ("robust", [], ["income"])
    assert verify(bank.model, bank.out)


def test_a_semifactual_keeps_the_original_class_and_is_shortened_by_its_repair(bank):
    near, far = bank.audit("a,50,50,37", "b,59,50,37", kind="semifactual", repair=True).rows()
    assert (near["target"], near["verdict"], far["verdict"]) == ("Refused", "robust", "not_robust")
    assert far["repair"]["ranges"] == {"income": [40, 56]}
    assert verify(bank.model, bank.out)


def test_without_a_favourable_class_a_counterfactual_must_leave_the_original_one(bank):
    result = Model.load(bank.model).audit(
        bank.table("a,45,50,37", "b,70,50,37"), bank.people(["a", "b"]), delta=1, out=bank.out
    )
    assert [(row["target"], row["verdict"]) for row in result.rows()] == [("1", "not_robust"), ("1", "robust")]
    assert verify(bank.model, bank.out)


def test_one_explanation_for_different_people_is_flagged(tmp_path):
    model = make_model(tmp_path / "model.onnx", linear([1, 1], 0), favourable="yes")
    people = [{"id": name, "x0": -0.1 * name, "x1": -0.5} for name in (1, 2, 3, 4)]
    plans = [{"id": name, "x0": 0.5 + 1e-8 * name, "x1": 0.5 if name < 4 else 0.6} for name in (1, 1, 2, 3, 4)]
    rows = model.audit(plans, people, delta=0.01, out=tmp_path / "out").rows()
    assert [(row["shared_by"], row["same_for_everyone"]) for row in rows] == [(3, True)] * 4 + [(1, False)]


def test_rounding_keeps_codes_steps_and_categories(tmp_path):
    features = [
        {"name": "months", "type": "integer", "range": [0, 50], "codes": [-7]},
        {"name": "rate", "range": [0, 1.1], "step": 0.25},
        {"name": "home", "type": "category", "values": ["rent", "own"], "encoding": "one_hot", "change": "none"},
    ]
    model = make_model(tmp_path / "model.onnx", linear([0, 1, 0, 1], -1.5), features, favourable="yes")
    given = [[-6.3, 1.3, "own"], [-1.2, 0.3, "rent"]]
    first, second = model.audit(given, [[-7, 0, "rent"]] * 2, delta=0, out=tmp_path / "out").rows()
    assert [list(row["rounded"].values()) for row in (first, second)] == [[-7, 1, "own"], [0, 0.25, "rent"]]
    assert (first["valid_rounded"], first["valid_within_limits"]) == (True, False)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"repair": True}, "needs the originals"),
        ({"kind": "semifactual"}, "needs the originals"),
        ({"noise": "changed"}, "needs the originals"),
        ({"by": "regio"}, "column 'regio'"),
        ({"repiar": True}, "Did you mean 'repair'"),
        ({"target": "Aproved"}, "Did you mean 'Approved'"),
    ],
)
def test_what_would_spoil_every_row_is_said_once_and_leaves_no_folder(bank, settings, words):
    with pytest.raises(InputError, match=words):
        bank.loaded.audit(bank.table("a,70,50,37"), delta=0.02, out=bank.out, **settings)
    assert not bank.out.exists()
