"""A script takes the study in a browser. Its responses are synthetic."""

import csv
import json
import re
from collections import Counter

import pytest

from tests.browser import browser, page  # noqa: F401
from tests.policies import STUDY_POLICIES
from tests.service.cli.running import invoke

# ruff: noqa: F811


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.html"
    assert invoke("policy", "study", STUDY_POLICIES, "--out", path).exit_code == 0
    return path.as_uri()


def press(page, value):
    page.click(f"button[value='{value}']")


def read_off(page):
    """The robot's action, from nothing but what the page shows."""
    place = dict(zip("xy", map(int, re.findall(r"\d+", page.inner_text("figcaption"))), strict=True))
    words = dict(
        page.eval_on_selector_all("[data-path]", "all => all.map(g => [g.dataset.path, g.lastChild.textContent])")
    )
    path = ""
    while question := re.fullmatch(r"(.) ≤ (\d+)\?", words.get(path, "")):
        path += "T" if place[question[1]] <= int(question[2]) else "F"
    label = words.get(path, "same as contrast")
    return ("up" if place["y"] < 10 else "down") if label == "same as contrast" else label


def test_from_the_first_screen_to_the_analysis(page, study, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{study}?participant=synthetic-browser&group=5")
    press(page, "next")
    press(page, "next")
    for answers in ([], [], ["stay"]):
        press(page, read_off(page))
        for answer in answers:  # The last move is blocked, so the tree's own action was wrong.
            assert "Try once more" in page.inner_text("legend")
            press(page, answer)
        assert "Correct" in page.inner_text("legend")
        press(page, "next")
    press(page, "next")
    for number in range(5):
        press(page, read_off(page) if number < 4 else "stay")
        press(page, "next")
    for kind in ("contrastive", "complete"):
        assert page.inner_text("h1") == f"{kind.title()} trees"
        press(page, "next")
        for number in range(4):
            if (kind, number) == ("contrastive", 2):
                press(page, "contrast")
                press(page, "next")
            assert ("same as contrast" in page.text_content(".tree")) == (kind == "contrastive")
            press(page, read_off(page))
            press(page, number + 1)
            assert "Correct" in page.inner_text("legend")
            press(page, "next")
    assert page.evaluate("progress.max - progress.value") == 1
    page.fill("textarea", '=1+1, "quoted"\nnext line')
    with page.expect_download() as saving:
        press(page, "complete")
    saving.value.save_as(saved := tmp_path / saving.value.suggested_filename)
    assert [url for url in requests if not url.startswith((study, "blob:"))] == []

    rows = list(csv.DictReader(saved.read_text(encoding="utf-8-sig").splitlines()))
    assert Counter(row["phase"] for row in rows) == {
        "practice": 4,
        "contrast": 5,
        "question": 8,
        "memory": 1,
        "preference": 1,
    }
    assert [row["correct"] for row in rows[:-1]] == ["1", "1", "0", *["1"] * 15]
    assert all(0 < int(row["milliseconds"]) < 60_000 for row in rows)
    assert rows[-1]["comment"] == '\'=1+1, "quoted" next line'

    result = invoke("policy", "analyse", saved, "--out", tmp_path / "plots", "--json")
    analysis = json.loads(result.stdout)
    assert (result.exit_code, analysis["participants"], analysis["synthetic"]) == (0, 1, True)
    assert analysis["tests"][4]["means"] == {"complete": 1, "contrastive": 1}
    assert analysis["tests"][15]["means"] == {"complete": 1, "contrastive": 0}


def test_the_sixteen_groups_are_counterbalanced(page, study):
    page.goto(study)
    places = Counter()
    for group in range(16):
        blocks = page.evaluate("group => blocks(group)", group)
        assert len({item["policy"] for block in blocks for item in block["items"]}) == 8
        for number, block in enumerate(blocks):
            assert len({(item["complete_size"], item["contrastive_size"]) for item in block["items"]}) == 4
            assert [item["ends_in"] for item in block["items"]].count("contrast") == 2
            places.update((item["policy"], block["kind"], number, at) for at, item in enumerate(block["items"]))
    assert len(places) == places.total() == 8 * 2 * 2 * 4
