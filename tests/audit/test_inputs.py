import csv
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from surefoot import InputError, Model, verify
from surefoot.inputs.explanations.read import read_explanations
from tests.classifiers import linear, make_model
from tests.service.lender import APPLICANT

SCALER = {"names": ["age", "income", "debt"], "min": [17, 0, 0], "max": [97, 100, 100]}
HEADER = {
    "data_interface": {"outcome_name": "loan"},
    "feature_names_including_target": ["income", "debt", "age", "loan"],
}
PLAN = {"income": 70, "debt": 50, "age": 37}


def cem(mode, point):
    data = {"PN": None, "PP": None, mode: point and [point], "X": [[0.25, 0.4, 0.5]], "X_pred": 0, "PN_pred": 1}
    return {"meta": {"name": "CEM", "params": {"mode": mode}}, "data": data}


def read(model, *sources, **options):
    with read_explanations(model.classifier, *sources, **options) as items:
        return list(items)


def test_a_guessed_encoding_is_told_and_kept_and_naming_it_makes_another_audit(bank):
    (table := bank.folder / "polish.csv").write_bytes("id,income,debt,age\nGdańsk,70,50,37".encode("cp1250"))
    told = bank.run("audit", table, "--delta", 0.02, "--out", bank.out).stderr
    kept = json.loads((bank.out / "manifest.json").read_text())["inputs"]["explanations"]["warning"]
    assert "'Gdañsk'" in kept and told.count(f"Warning: {kept}") == 1 and verify(bank.model, bank.out)
    with pytest.raises(InputError, match="differs in its explanations"):
        bank.loaded.audit(table, delta=0.02, out=bank.out, encoding="cp1250")


def test_alibi_is_unscaled_and_matched_to_its_applicant_by_value(bank):
    people = bank.table("x,10,50,37", "y,40,50,37")
    for place, run in enumerate([cem("PN", [0.25, 0.7, 0.5]), cem("PP", [0.25, 0.1, 0.5]), cem("PN", None)]):
        (bank.folder / f"{place + 9}.json").write_text(json.dumps(run))
    negative, positive, failed = read(bank.loaded, bank.folder, people, SCALER)
    assert (negative.id, negative.original, negative.target) == ("y", APPLICANT, "Approved")
    assert negative.point == pytest.approx(PLAN) and positive.kind == "semifactual"
    assert (failed.point, failed.error) == (None, None)


@pytest.mark.parametrize("version", ["2.0", "1.0"])
def test_dice_gives_a_row_for_each_counterfactual_and_one_for_none(bank, version):
    people, found = [[[40, 50, 37, 0]], [[10, 50, 37, 0]]], [[[70, 50, 37, 1], [40, 20, 37, 1]], None]
    examples = [HEADER | {"test_instance_list": x, "final_cfs_list": y} for x, y in zip(people, found, strict=True)]
    documents = {
        "2.0": HEADER | {"test_data": people, "cfs_list": found},
        "1.0": {"cf_examples_list": list(map(json.dumps, examples))},
    }
    items = read(bank.loaded, documents[version])
    assert [(item.id, item.original["income"], bool(item.point)) for item in items] == [
        (1, 40, True),
        (1, 40, True),
        (2, 10, False),
    ]
    assert items[0].point == PLAN


def test_generated_plans_bring_their_originals(bank):
    plans = [bank.loaded.generate(APPLICANT | {"id": "a"}, delta) for delta in (0.02, 0.9)]
    found, none = read(bank.loaded, plans)
    assert (found.id, found.original, found.point) == ("a", APPLICANT, plans[0].point)
    assert (none.point, none.error) == (None, None)


def test_tables_without_ids_match_in_order_only_if_they_are_as_long(bank):
    people = bank.table("x,10,50,37", "y,40,50,37")
    assert [item.id for item in read(bank.loaded, pd.DataFrame([PLAN, PLAN]), people)] == ["x", "y"]
    with pytest.raises(InputError, match="id column"):
        read(bank.loaded, pd.DataFrame([PLAN]), people)


@pytest.mark.parametrize("units", [",-,-,-,", "-,–,--,-,-", ",,,,%"])
def test_a_row_of_units_is_not_a_missing_explanation(bank, tmp_path, units):
    table, people = tmp_path / "units.csv", bank.table("a,40,50,37", "b,41,50,37", name="people.csv")
    table.write_text(f"id,income,debt,age,score\n{units}\na,70,50,37,1\nb,-,-,-,\n", encoding="utf-8")
    items = read(bank.loaded, table, people)
    assert [(item.id, item.point, item.error) for item in items] == [("a", PLAN, None), ("b", None, None)]


def test_a_first_row_of_dashes_is_kept_if_it_may_be_an_applicants(bank, tmp_path):
    table, people = tmp_path / "dashes.csv", bank.table("a,40,50,37", "b,41,50,37", name="people.csv")
    table.write_text("id,income,debt,age\na,-,-,-\nb,70,50,37\n")
    assert [(item.point, item.error) for item in read(bank.loaded, table, people)] == [(None, None), (PLAN, None)]
    table.write_text("income,debt,age\n-,-,-\n70,50,37\n")
    first, second = read(bank.loaded, table, people)
    assert "units" in first.error and second.point == PLAN


def test_a_bad_row_costs_only_itself(bank):
    people = bank.table("a,40,50,37", "b,40,50,37", "b,41,50,37", "c,?,50,37", name="people.csv")
    rows = "a,70,50,37", "b,70,50,37", "c,70,50,37", "d,70,50,37", "a,0.7,0.5,0.2", "a,70", "a,not found", "a,NaN,,"
    errors = [item.error for item in read(bank.loaded, bank.table(*rows), people)]
    words = [None, "share this id", "cannot be used", "no original", "look scaled", "cells", None, None]
    assert all(word in error if word else error is None for word, error in zip(words, errors, strict=True)), errors


@pytest.mark.parametrize(
    ("explanations", "scaler", "words"),
    [
        (cem("PN", [0.25, 0.7, 0.5]), None, "look scaled"),
        (cem("PN", None), None, "look scaled"),
        ([[-1.3, 0.4, 2.2]], None, "look scaled"),
        ([PLAN], SCALER, "raw units already"),
        ([PLAN], SCALER | {"min": [0]}, "different lengths"),
        ([PLAN], {"min": [0], "max": [1]}, "takes 3"),
        ([PLAN], {"low": 1}, "not a scaler"),
        ([PLAN], SCALER | {"feature_range": [1, 1]}, "feature_range"),
        ({"meta": {"name": "AnchorTabular"}, "data": {}}, None, "gives no counterfactual"),
        (HEADER | {"cfs_list": [None], "test_data": []}, None, "0 applicants"),
    ],
)
def test_nonsense_is_named_and_not_judged(bank, explanations, scaler, words):
    with pytest.raises(InputError, match=words):
        read(bank.loaded, explanations, None, scaler)


def test_the_real_tools_files(shared, tmp_path):
    cases, folder = shared / "cases/heloc", shared / "data/explanations"
    model, people = Model.load(cases / "medium.onnx", cases / "features.toml"), folder / "applicants_medium.csv"
    tables = {path.name: read(model, path, people) for path in folder.glob("[cd]*")}
    assert not any(item.error for items in tables.values() for item in items)
    assert [item.id for item in tables["dice_random.json"]] == [item.id for item in tables["dice_random.csv"]]
    assert {name for name, items in tables.items() if items[0].same_for_everyone} == {"cem_pp_medium.csv"}
    negative, positive, failed = (
        read(model, folder / f"alibi_{name}.json", people, folder / "alibi_scaler.json")[0]
        for name in ("pn", "pp", "not_found")
    )
    assert (negative.id, positive.id, failed.id, failed.point) == (7602, 7602, 462, None)
    assert negative.point == pytest.approx(tables["cem_pn_medium.csv"][0].point, abs=1e-4)

    rows = list(model.audit(folder / "cem_pn_medium.csv", people, delta=0.01, out=tmp_path).rows())
    with (folder / "cem_pn_medium.csv").open() as stream:
        given = np.array(list(csv.reader(stream))[1:], dtype=float)[:, 1:]
    session = onnxruntime.InferenceSession(str(cases / "medium.onnx"))

    def approved(points):
        return [bool(session.run(None, {session.get_inputs()[0].name: np.float32([x])})[0].argmax()) for x in points]

    assert [row["valid"] for row in rows] == approved(given)
    assert not any(approved(list(row["counterexample"].values()) for row in rows))
    assert [row["valid_rounded"] for row in rows] == approved(list(row["rounded"].values()) for row in rows)


@pytest.mark.parametrize(
    ("classes", "start", "reached", "target", "noted"),
    [
        (["Good", "Bad"], 1, 0, "Good", False),
        (["Good", "Bad"], 2, 1, None, False),
        (["Good", "Bad"], "Bad", "Good", "Good", False),
        (["Good", "Bad"], "1", "0", "Good", False),
        (["Good", "Bad"], 0.93, 0.21, "Good", False),
        (["Good", "Bad"], 0.93, 1.0, None, False),
        (["Good", "Bad"], 0, 1, "Bad", True),
        (["1", "2"], 2, 1, "1", False),
        (["1", "2", "3"], 2, 1, "1", False),
        (["1", "2", "3"], 1, 2, "3", False),
    ],
)
def test_dices_outcome_may_be_a_position_a_label_or_a_probability(tmp_path, classes, start, reached, target, noted):
    """The applicant gets the second class."""
    layer = np.float32([[1], [-1], [0]][: len(classes)]), np.zeros(len(classes), np.float32)
    model = make_model(tmp_path / "model.onnx", [layer], classes=classes)
    document = {"test_data": [[[-0.5, start]]], "cfs_list": [[[0.5, reached]]]}
    with read_explanations(model.classifier, document) as items:
        assert ([item.target for item in items], bool(items.notes)) == ([target], noted)


@pytest.mark.parametrize(
    ("scaler", "scaled"),
    [
        ({"data_min_": [0, 0, 17], "data_max_": [100, 100, 97], "feature_range": [-1, 1]}, [0.4, 0, -0.5]),
        ({"data_min": [0, 0, 17], "data_max": [100, 100, 97], "min": [0, 0, -0.2125]}, [0.7, 0.5, 0.25]),
        ({"min": [0, 0, 37], "max": [100, 100, 37], "feature_range": [1, 3]}, [2.4, 2, 1]),
        ({"mean_": [50, 50, 40], "scale_": [20, 25, 10], "with_mean": True}, [1, 0, -0.3]),
        ({"mean_": [5, 5, 4], "scale_": [20, 25, 10], "with_mean": False}, [3.5, 2, 3.7]),
    ],
)
def test_scikit_learns_settings_are_part_of_a_scaler(bank, scaler, scaled):
    assert read(bank.loaded, [scaled], None, scaler)[0].point == pytest.approx(PLAN)


def test_a_scaler_with_both_pairs_says_which_counts(bank):
    scaler = {"min": [0, 0, 17], "max": [100, 100, 97], "mean": [1, 1, 1], "std": [2, 2, 2]}
    with read_explanations(bank.loaded.classifier, [[0.7, 0.5, 0.25]], None, scaler) as items:
        assert [item.point for item in items] == [pytest.approx(PLAN)]
        assert ['"min" and "max" were used' in note for note in items.notes] == [True]


def test_float32_error_over_a_wide_range_is_no_change(tmp_path):
    features = [
        {"name": "income", "type": "integer", "range": [0, 900_000]},
        {"name": "loan", "range": [0, 3e6], "change": "none"},
    ]
    model = make_model(tmp_path / "model.onnx", linear([1e-5, 0], -5), features, favourable="yes")
    scaler, people = {"min": [0, 0], "max": [900_000, 3e6]}, [{"id": "a", "income": 412_345, "loan": 2_345_678.91}]
    start, end = (np.float32([[income / 900_000, 2_345_678.91 / 3e6]]).tolist() for income in (412_345, 612_345))
    run = {"meta": {"name": "CEM"}, "data": {"X": start, "PN": end}}
    (row,) = model.audit(run, people, scaler=scaler, delta=0.01, out=tmp_path / "out").rows()
    assert (row["id"], row["causes"], row["changes"]) == ("a", [], {"income": {"from": 412_345, "to": 612_345}})


def test_a_rows_number_never_passes_for_another_applicants_id(bank):
    people = bank.table("1,40,50,37", "2,10,50,37", name="people.csv")
    _, blank, _ = read(bank.loaded, bank.table("1,70,50,37", ",75,50,37", "2,70,50,37"), people)
    assert (blank.id, blank.original) == ("unmatched-2", None) and "id is empty" in blank.error
    document = HEADER | {"test_data": [[[30, 50, 37, 0]], [[40, 50, 37, 0]]], "cfs_list": [[[70, 50, 37, 1]]] * 2}
    assert [item.id for item in read(bank.loaded, document, people)] == ["unmatched-1", 1]


def test_one_pandas_row_is_one_explanation(bank):
    assert [(item.id, item.point) for item in read(bank.loaded, pd.Series(PLAN | {"id": "a"}))] == [("a", PLAN)]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "frame"])
def test_a_row_of_empty_cells_is_an_explanation_that_was_not_found(bank, suffix):
    frame, path = pd.DataFrame([{}, PLAN, {}, PLAN, {}], columns=list(PLAN)), bank.folder / f"found.{suffix}"
    if suffix == "xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False, sep="\t" if suffix == "tsv" else ",")
    with read_explanations(bank.loaded.classifier, frame if suffix == "frame" else path) as items:
        assert [item.point for item in items] == [None, PLAN, None, PLAN, None]
        assert not any(item.error for item in items) and "3 explanations are rows of empty" in items.notes[0]


def test_empty_rows_are_padding_where_they_can_be_nobodys(bank):
    people, table = bank.table("x,10,50,37", "y,40,50,37", name="people.csv"), bank.folder / "padded.csv"
    for text, found in [
        (",,\nincome,debt,age\n70,50,37\n\n70,50,37\n,,\n", [PLAN, PLAN]),
        ("id,income,debt,age\nx,70,50,37\n,,,\n", [PLAN]),
        ("income,debt,age\n,,\n\n70,50,37\n", [None, PLAN]),
    ]:
        table.write_text(text)
        assert [item.point for item in read(bank.loaded, table, people)] == found


def test_dices_names_are_believed_only_if_the_values_fit_their_order(bank):
    header = HEADER | {"feature_names_including_target": ["age", "income", "debt", "loan"]}
    header |= {"test_data": [[[37, 40, 50, 0]]]}
    assert read(bank.loaded, header | {"cfs_list": [[[37, 70, 50, 1]]]})[0].point == PLAN
    with pytest.raises(InputError, match="order of its columns"):
        read(bank.loaded, header | {"cfs_list": [[[70, 50, 37, 1]]]})


def test_dices_examples_are_read_from_python_unless_they_are_of_a_regression(bank):
    class Examples(dict):
        def to_json(self, serialization_version):
            return json.dumps(self) if serialization_version == "2.0" else ""

    example = HEADER | {"test_instance_list": [[40, 50, 37, 0]], "final_cfs_list": [[70, 50, 37, 1]]}
    assert [item.point for item in read(bank.loaded, [Examples(example)] * 2)] == [PLAN, PLAN]
    with pytest.raises(InputError, match="regression"):
        read(bank.loaded, [Examples(example, model_type="regressor", desired_range=[1, 2])])


def test_a_plan_that_does_not_exist_keeps_that_reason(bank):
    first = bank.loaded.audit([bank.loaded.generate(APPLICANT, 0.9)], delta=0.02, out=bank.out)
    again = bank.loaded.audit(bank.out, delta=0.02, out=bank.folder / "again")
    for row in (*first.rows(), *again.rows()):
        assert row["outcome"] == "not_found" and "no plan exists" in row["reason"]


def test_small_values_are_judged_if_the_units_are_trusted(bank):
    small = bank.table("a,0.7,0.5,0.2")
    command = "audit", small, "--originals", small, "--delta", 0.02, "--out", bank.out
    assert "--trust-units" in bank.run(*command).stderr
    assert bank.run(*command, "--trust-units").exit_code == 1
