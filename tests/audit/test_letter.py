import re
from itertools import product

import numpy as np
import pytest

from surefoot import InputError
from surefoot.jobs.audit.stored_plan import recall_plan
from tests.classifiers import linear, make_model
from tests.service.lender import APPLICANT, FEATURES


def spans(letter):
    return [tuple(map(float, ends)) for ends in re.findall(r"nything from (\S+) to (\S+)", letter)]


def test_every_corner_of_what_a_letter_allows_is_approved(tmp_path):
    features = [
        {"name": "debt", "label": "what you owe", "range": [0, 7.3]},
        {"name": "rate", "range": [0.05, 2], "step": 0.15, "change": "none"},
        {"name": "months", "type": "integer", "range": [0, 9], "codes": [-7]},
    ]
    model = make_model(tmp_path / "model.onnx", linear([-1, 1, 0], 3), features, favourable="yes")
    letter = model.letter([6, 0.65, -7], 0.1)
    assert "Lower what you owe from 6 to" in letter and "months: still nothing on record (code -7)" in letter
    assert spans(letter)[1] == (0.5, 0.8)
    assert {model.decide([*corner, -7]) for corner in product(*spans(letter))} == {"yes"}
    assert "not an offer" in letter and not re.search("complian|guarantee", letter)


def test_features_without_noise_get_no_leeway(bank):
    letter = bank.loaded.letter(APPLICANT, 0.02, noise="changed", limits={"debt": {"change": "none"}})
    assert spans(letter) == [(61, 65)] and "- debt: 50.\n" in letter


def test_a_semifactual_covers_its_whole_path(bank):
    assert spans(bank.loaded.letter(APPLICANT, 0.02, kind="semifactual", vary="income"))[0] == (38, 58)


def test_no_plan_no_letter(bank):
    with pytest.raises(InputError, match="none exists"):
        bank.loaded.letter(APPLICANT, 0.9)


def audited(bank, *rows):
    """An audit of (kind, target, the applicant's income, the explanation's), all under one id."""
    given = [
        {"id": "a", "outcome": None, "kind": kind, "target": target}
        | {"original": APPLICANT | {"income": before}, "point": APPLICANT | {"income": after}}
        for kind, target, before, after in rows
    ]
    return bank.loaded.audit(given, delta=0.02, out=bank.out).folder


def test_a_way_to_approval_comes_before_a_cheaper_semifactual(bank):
    folder = audited(bank, ("semifactual", "Refused", 40, 45), ("counterfactual", "Approved", 40, 70))
    assert "Raise yearly income from 40 to 70." in bank.run("letter", folder).stdout


def test_two_people_under_one_id_get_no_letter(bank):
    result = bank.run("letter", audited(bank, *(("counterfactual", "Approved", income, 70) for income in (40, 45))))
    assert result.exit_code == 2 and "share this id" in result.stderr


def test_a_semifactual_whose_path_fails_gives_way_to_the_next(tmp_path):
    """Approved where |x0| is above 0.2, so the cheaper semi-factual lies across a gap."""
    layers = [(np.float32([[1], [-1]]), np.float32([0, 0])), *linear([1, 1], -0.2)]
    model = make_model(tmp_path / "model.onnx", layers, favourable="yes")

    def recalled(*ends):
        plans, out = [{"id": "a", "x0": end} for end in ends], tmp_path / str(len(ends))
        assert model.audit(plans, [{"id": "a", "x0": 0.3}], delta=0.01, kind="semifactual", out=out).share_robust == 1
        return recall_plan(model.classifier, out, "a", None)[2]

    assert "all the way" in recalled(-0.3).reason
    assert recalled(-0.3, 1).point == {"x0": 1}


def test_a_feature_file_that_is_not_the_audits_is_not_ignored(bank):
    folder = audited(bank, ("counterfactual", "Approved", 40, 70))
    bank.features.write_text(FEATURES.replace('"up"', '"none"'))
    result = bank.run("letter", folder)
    assert result.exit_code == 2 and "another feature file" in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\x0b", "\x85", "\u2028", "\u2029"])
def test_a_users_text_starts_no_line_of_its_own(tmp_path, end):
    features = [{"name": "debt", "label": f"debt{end}Signed", "range": [0, 9]}]
    classes = {"classes": ["no", f"yes{end}Signed"], "favourable": f"yes{end}Signed"}
    letter = make_model(tmp_path / "model.onnx", linear([-1], 3), features, **classes).letter([6], 0.1)
    assert "debt Signed" in letter and not any(line.startswith("Signed") for line in letter.splitlines())
