import json
import shutil

import numpy as np
import pandas as pd
import pytest

from surefoot import InputError, Model, verify
from surefoot.features.feature import Feature
from surefoot.proof.verify import Verifier
from surefoot.records.comparison.segments import find_segments
from tests.records.office import LIMITED, PEOPLE, Office, forge
from tests.service.cli.running import invoke
from tests.service.lender import save_lender


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    """The new model approves from a surplus of 13, where the old did from 11."""
    office = Office(tmp_path_factory.mktemp("honest"))
    office.new = save_lender(office.folder / "new.onnx", 12.5)
    arguments = "--features", office.features, "--delta", 0.01, "--by", "sex", "--out", office.out
    office.printed = invoke("compare", office.model, office.new, office.people, *arguments, "--json")
    office.shown = invoke("compare", office.model, office.new, office.people, *arguments)
    return office


def test_the_figures_are_those_worked_out_by_hand(honest):
    summary, surpluses = json.loads(honest.printed.stdout), [income - debt for _, income, debt, _, _ in PEOPLE]
    assert honest.printed.exit_code == 2 and "4o" in honest.printed.stderr
    assert (summary["rows"], summary["lost"], summary["gained"]) == (61, 4, 0)
    robust = sum(not 8.5 <= surplus <= 14.5 for surplus in surpluses)
    assert summary["holds"] == {"robust": robust, "not_robust": 56 - robust, "unknown": 0, "on_solver": 0}
    assert [person["id"] for person in summary["examples"]["lost"]] == ["p26", "p27", "p56"]
    assert [(group["group"], group["lost"]) for group in summary["groups"]] == [("F", 0), ("M", 4)]
    assert "already holds this comparison" in honest.shown.stderr and "Proved to hold in both" in honest.shown.stdout


def test_workers_check_the_certificates_of_both_models_and_find_the_same_faults(honest, tmp_path, monkeypatch):
    folder = shutil.copytree(honest.out, tmp_path / "copy")
    false = min((folder / "certificates").iterdir())
    certificate = json.loads(false.read_text())
    false.write_text(json.dumps(certificate | {"proofs": [{"neurons": [], "steps": [["close"]]}]}))
    max((folder / "certificates").iterdir()).write_text('{"cut": ')

    def findings(*options):
        result = invoke("verify", honest.model, folder, "--also", honest.new, "--json", *options)
        return [json.loads(line) | {"seconds": 0} for line in result.stdout.splitlines()]

    alone = findings()
    assert [finding["status"] for finding in alone] == ["rejected"] * 3 and "2 of its" in alone[2]["reason"]
    monkeypatch.setattr(Verifier, "check", lambda *_: pytest.fail("a certificate was checked in the main process"))
    assert findings("--workers", 1) == alone


def test_either_model_verifies_its_own_half_and_says_so(honest):
    whole = verify(honest.model, honest.out, also=[honest.new])
    assert whole and not whole.unchecked and "Proved: the decision" in str(whole), str(whole)
    for model, missing in ((honest.model, "new"), (honest.new, "old")):
        half = verify(model, honest.out, honest.features)
        assert (
            half and half.unchecked and f"NOT checked: the {missing} model" in str(half) and "Proved" not in str(half)
        )
    assert "another model" in verify(honest.stricter, honest.out).reason


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[26].update(old="Refused", new="Approved", outcome="gained"), "old model gives"),
        (lambda rows: rows[26].update(outcome="changed"), "outcome"),
        (lambda rows: rows[25].update(holds="robust"), "holds"),
        (lambda rows: rows[0]["certificates"].pop("new"), "no certificate"),
        (lambda rows: rows[0]["original"].update(income=1), "point differs"),
        (lambda rows: rows[0]["checks"].pop("new"), "holds"),
    ],
)
def test_a_thorough_forgery_is_caught(honest, tmp_path, change, words):
    forge(folder := shutil.copytree(honest.out, tmp_path / "copy"), change)
    finding = verify(honest.model, folder, also=[honest.new])
    assert finding.status == "rejected" and words in str(finding), str(finding)


def test_a_new_model_keeps_its_own_threshold_and_nothing_is_proved_without_delta(office):
    (path := office.folder / "new.toml").write_text(LIMITED.replace("[model]", "[model]\nthreshold = 0.1"))
    result = office.loaded.compare(Model.load(office.model, path), office.people, out=office.out)
    assert (result.summary["lost"], result.summary["gained"], result.summary["holds"]) == (0, 4, None)
    assert "Nothing is proved" in str(verify(office.model, office.out))
    path.write_text(LIMITED.replace('"age"', '"height"'))
    with pytest.raises(InputError, match="takes 'height'"):
        office.loaded.compare(Model.load(office.model, path), office.people, out=office.folder / "other")


def segments_of(frame, outcomes):
    rows = [
        {"outcome": outcome, "original": person}
        for outcome, person in zip(outcomes, frame.to_dict("records"), strict=True)
    ]
    return find_segments(lambda: rows, {"town": Feature("town", type="category", values=tuple("abc"))})


@pytest.fixture
def crowd():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"x": random.normal(size=3000), "y": random.integers(0, 40, 3000), "town": random.choice(list("abc"), 3000)}
    )


def test_planted_segments_are_found_and_pandas_counts_the_same(crowd):
    crowd["outcome"] = np.select([(crowd.y > 29) & (crowd.town == "b"), crowd.x < -1.5], ["lost", "gained"], "same")
    segments = segments_of(crowd.drop(columns="outcome"), crowd.outcome)
    assert segments[0]["conditions"] == ["y > 29", "town == 'b'"] and len(segments) <= 10
    for segment in segments:
        covered = crowd.query(" and ".join(segment["conditions"]))
        assert (segment["people"], segment["changed"]) == (
            len(covered),
            (covered.outcome == segment["direction"]).sum(),
        )
    assert (
        max(one["changed"] for one in segments if one["direction"] == "gained")
        > 0.9 * (crowd.outcome == "gained").sum()
    )


def test_changes_at_random_give_no_segment(crowd):
    assert (
        segments_of(crowd, np.random.default_rng(1).choice(["lost", "gained", "same"], 3000, p=[0.05, 0.05, 0.9])) == []
    )
