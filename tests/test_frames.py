import copy
import dataclasses
import pickle

import pandas as pd
import polars as pl
import pytest

from surefoot import CheckResult, InputError, Model, Results
from tests.service.cli.running import Desk

PEOPLE = {"income": [70, 62, None, 40], "debt": [50, 50, 50, 50], "age": [37, 37, 37, 37], "town": list("abcd")}
VERDICTS = ["robust", "not_robust", None, "not_robust"]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def model(desk):
    return Model.load(desk.model, desk.features)


@pytest.mark.parametrize("workers", [None, 2])
def test_a_pandas_frame_keeps_its_index_and_a_bad_row_costs_that_row(model, workers):
    frame = pd.DataFrame(PEOPLE, index=pd.Index(["x", "y", "y", "<b>"], name="customer")).convert_dtypes()
    results = model.check(frame, 0.02, workers=workers, certificate=True)
    assert [result.id for result in results] == list(frame.index) and results[0].certificate
    assert results[2].to_dict().keys() == {"id", "error", "seconds"} and "income is empty" in results[2].error
    table = results.to_frame()
    assert table.index.equals(frame.index) and table.index.name == "customer"
    assert [None if pd.isna(verdict) else verdict for verdict in table["verdict"]] == VERDICTS
    assert list(results[1:].to_frame().index) == ["y", "y", "<b>"]
    assert "&lt;b&gt;" in results._repr_html_() and "<b>" not in results._repr_html_()


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame])
def test_polars_gives_polars_that_can_be_saved(model, make, tmp_path):
    results = model.generate(make(PEOPLE), 0.02, radius=True, count=2)
    table = results.to_frame()
    assert isinstance(table, pl.DataFrame) and table["id"].to_list() == [1, 2, 3, 4]
    assert table["cost"].to_list() == pytest.approx([0, 0.03, None, 0.25])
    assert (table["point.income"] - table["point.debt"]).to_list() == [20, 15, None, 15]
    table.write_parquet(tmp_path / "plans.parquet")
    assert " to " in results._repr_html_() and "found" in results[3]._repr_html_()


def test_one_row_is_a_result_and_a_sequence_of_it(model):
    frame = pd.DataFrame(PEOPLE, index=[40, 41, 42, 43])
    one = model.check(frame.iloc[[1]], 0.02)
    assert isinstance(one, CheckResult) and isinstance(one, Results)
    for same in (one, pickle.loads(pickle.dumps(one)), copy.deepcopy(one)):
        assert (same.id, same.verdict, len(same), same[0].verdict) == (41, "not_robust", 1, "not_robust")
        assert list(same.to_frame().index) == [41]
    assert dataclasses.asdict(one)["verdict"] == one.to_dict()["verdict"] == "not_robust"
    assert model.check(frame.loc[41], 0.02).id == model.check(list(frame.itertuples())[1], 0.02).id == 41
    assert [plan.delta for plan in model.frontier(frame.iloc[[3]], [0, 0.01])] == [0, 0.01]
    assert model.decide(frame.iloc[[0]]) == "Approved" and model.decide(frame.iloc[[0, 3]]) == ["Approved", "Refused"]
    with pytest.raises(InputError, match="income"):
        model.check(frame.iloc[[2]], 0.02)


def test_a_fault_of_the_whole_frame_is_raised_once(model):
    frame = pd.DataFrame(PEOPLE)
    for given, options, words in [
        (frame.rename(columns={"income": "incme"}), {}, "Did you mean 'income'"),
        (frame.set_axis(["income", "debt", "age", "age"], axis=1), {}, "two columns"),
        (frame, {"target": "Aproved"}, "Did you mean"),
        (frame, {"original": frame[:2]}, "2 originals"),
        (frame, {"workers": 0}, "workers"),
    ]:
        with pytest.raises(InputError, match=words):
            model.check(given, 0.02, **options)
    assert len(model.radius(frame[:0]).to_frame()) == 0


def test_originals_go_row_by_row_and_unnamed_columns_in_order(model, capsys):
    points = pd.DataFrame([[63, 50, 37], [63, 50, 37]])
    originals = pd.DataFrame([[40, 50, 37], [40, 60, 37]])
    results = model.check(points, 0.02, original=originals, noise="changed", progress=True)
    assert [result.verdict for result in results] == ["robust", "not_robust"] and "2/2" in capsys.readouterr().err


def test_a_table_may_be_parquet(desk, model, tmp_path):
    pd.DataFrame(PEOPLE, index=[9, 7, 4, 5]).to_parquet(path := tmp_path / "people.parquet")
    rows = desk.rows("check", path, "--delta", 0.02, status=2)
    assert [(row["id"], row.get("verdict")) for row in rows] == list(zip([9, 7, 4, 5], VERDICTS, strict=True))
    assert model.audit(pl.DataFrame(PEOPLE), delta=0.02, out=tmp_path / "audit").summary["outcomes"]["robust"] == 1
    path.write_bytes(path.read_bytes()[:-20])
    assert "not a readable Parquet file" in desk.run("check", path, "--delta", 0.02).stderr
