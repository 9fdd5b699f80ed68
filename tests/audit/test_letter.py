import re
from itertools import product

import pytest

from surefoot import InputError
from tests.classifiers import linear, make_model
from tests.service.lender import APPLICANT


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
    assert "Lower what you owe from 6 to" in letter and "months: still nothing on record" in letter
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
