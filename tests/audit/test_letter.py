import re
from itertools import product

import numpy as np
import pytest

from surefoot import InputError
from surefoot.jobs import certify
from surefoot.jobs.audit.stored_plan import recall_plan
from surefoot.proof.checker import ProofRejected
from tests.classifiers import linear, make_model
from tests.service.lender import APPLICANT, FEATURES


def spans(letter):
    """Each band as it is printed."""
    x = r"(-?\d+(?:\.\d+)?)"
    forms = rf"anything from {x} to {x}|{x} or more \(up to {x}\)|{x} or less(?: \(down to {x})?"
    found = [[float(end) for end in ends if end] for ends in re.findall(forms, letter)]
    return [tuple(sorted(ends)) if len(ends) == 2 else (0, *ends) for ends in found]


def test_every_corner_of_what_a_letter_allows_is_approved(tmp_path):
    features = [
        {"name": "debt", "label": "what you owe", "range": [0, 7.3]},
        {"name": "rate", "range": [0.05, 2], "step": 0.15, "change": "none"},
        {"name": "months", "type": "integer", "range": [0, 9], "codes": [-7]},
    ]
    model = make_model(tmp_path / "model.onnx", linear([-1, 1, 0], 3), features, favourable="yes")
    letter = model.letter([6, 0.65, -7], 0.1)
    assert "Lower what you owe from 6 to" in letter and "months" not in letter.lower()
    assert spans(letter)[1] == (0.5, 2) and spans(letter) == list(map(tuple, letter.result.bands.values()))
    assert {model.decide([*corner, -7]) for corner in product(*spans(letter))} == {"yes"}
    assert "not an offer" in letter and not re.search("complian|guarantee", letter)


def test_room_is_on_the_safe_side_only(bank):
    letter = bank.loaded.letter(APPLICANT, 0.02, noise="changed", limits={"debt": {"change": "none"}})
    assert "from 40 to 63" in letter and spans(letter) == [(61, 100), (0, 50)]


def test_a_change_whose_band_holds_the_present_value_is_not_something_to_do(tmp_path):
    features = [
        {"name": "debt", "type": "integer", "range": [0, 100], "change": "down", "max_change": 30},
        {"name": "income", "type": "integer", "range": [0, 100]},
    ]
    model = make_model(tmp_path / "model.onnx", linear([-2, 1], -2.5), features, favourable="yes")
    letter = model.letter([50, 50], 0.03)
    assert letter.result.changes["income"] == {"from": 50, "to": 52}
    to_do, to_keep = letter.lower().split("what must stay")
    assert "income" not in to_do and "income" in to_keep and "lower debt from 50 to 20" in to_do


def test_waiting_is_one_step(tmp_path):
    features = [{"name": name, "type": "integer", "range": [0, 100], "with_time": 1} for name in ("oldest", "newest")]
    letter = make_model(tmp_path / "model.onnx", linear([1, 1], -43.5), features, favourable="yes").letter([20, 10], 0)
    assert "if you do this:\n- Wait 7 months." in letter and "Raise" not in letter


def test_the_approved_get_no_advice_even_near_the_edge(bank):
    letter = bank.loaded.letter(APPLICANT | {"income": 61}, 0.02, like=[APPLICANT | {"income": 90}] * 2, within=99)
    assert (
        letter.result.changes and "need not change anything" in letter and not re.search("Raise|Lower|reasons", letter)
    )


def test_bands_too_hard_to_check_give_way_to_those_of_the_noise(bank, monkeypatch):
    def issue(draft, until):
        if any(100 in band for band in draft.claim.bands.values()):
            raise ProofRejected("ran out of time")
        return real(draft, until)

    real = certify.issue
    monkeypatch.setattr(certify, "issue", issue)
    letter = bank.loaded.letter(APPLICANT, 0.02, limits={"debt": {"change": "none"}}, certificate=True)
    assert (
        spans(letter) == list(map(tuple, letter.result.certificate["claim"]["bands"].values())) == [(63, 67), (48, 52)]
    )


def test_a_semifactual_covers_its_whole_path(bank):
    assert spans(bank.loaded.letter(APPLICANT, 0.02, kind="semifactual", vary="income"))[0] == (38, 58)


def test_someone_without_a_plan_gets_a_notice_with_reasons(bank):
    letter = bank.loaded.letter(APPLICANT, 0.9, like=[APPLICANT | {"income": 90}] * 2)
    assert "Yearly income: yours is 40; typical is 90." in letter and "found none" in letter and "proof" not in letter


def test_no_notice_hides_a_protected_reason(tmp_path):
    features = [{"name": "income", "range": [0, 9]}, {"name": "age", "range": [18, 99], "protected": True}]
    with pytest.raises(InputError, match="would differ with age"):
        make_model(tmp_path / "model.onnx", linear([1, 0.1], -8), features, favourable="yes").letter([3, 20], 0.01)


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
