"""A newcomer's way from an XGBoost export and a CSV file to a printed notice and a portfolio report, by keys alone."""

import io
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from surefoot_models import locate
from tests.web.firefox import firefox, until
from tests.web.visitor import PHONE

EXPORT = locate("heloc-trees")[0]
"""As onnxmltools wrote it from an XGBClassifier."""

LAPTOP = {"width": 1280, "height": 800}
MOST_TABS = 20

FOCUSED = """(() => {
    const control = document.activeElement;
    if (control === document.body) return "";
    const name = control.ariaLabel ?? (control.labels?.[0] ?? control).textContent;
    const { left, top, width, height } = control.getBoundingClientRect();
    const seen = control.contains(document.elementFromPoint(left + Math.min(width, 30) / 2, top + height / 2));
    const ringed = getComputedStyle(control.closest(".drop, .lock") ?? control).outlineStyle !== "none";
    return seen && ringed ? name : `${name} (not to be seen)`;
})()"""
SETTLED = """![...document.querySelectorAll(".waiting, [aria-busy]")].some((part) => part.checkVisibility())"""


class Chromium:
    """Playwright's page, with the methods of `Firefox`."""

    def __init__(self, page):
        self._page, self.errors = page, page.errors
        self.evaluate, self.press, self.pdf = page.evaluate, page.keyboard.press, page.pdf
        page.on("filechooser", lambda chooser: None)  # Catching them takes a moment to start.

    def open(self, url, size):
        self._page.set_viewport_size(size)
        self._page.goto(url)

    def choose_file(self, path):
        with self._page.expect_file_chooser() as opened:
            self.press(" ")
        opened.value.set_files(path)

    def download(self, key):
        with self._page.expect_download() as started:
            self.press(key)
        return Path(started.value.path()).read_bytes()


class Typist:
    """Moves by Tab alone, to controls that are then in sight with a ring around them."""

    def __init__(self, tab, width):
        self.tab, self.width = tab, width

    def reach(self, name, key="Tab"):
        passed = []
        while (focused := self.tab.evaluate(FOCUSED)) != name:
            passed.append(focused[:60])
            assert len(passed) <= MOST_TABS, f"{name!r} is not among {passed}"
            self.tab.press(key)

    def push(self, name, key="Tab"):
        self.reach(name, key)
        self.tab.press("Enter")

    def type(self, name, text):
        self.reach(name)
        for key in ("Control+a", *text):
            self.tab.press(key)

    def read(self, words, settled=True):
        """The page's text, once it holds `words`. Nothing may be wider than the screen."""
        until(
            lambda: (
                words in self.tab.evaluate("document.body.innerText") and (not settled or self.tab.evaluate(SETTLED))
            )
        )
        assert self.tab.evaluate("document.documentElement.scrollWidth") <= self.width
        assert self.tab.evaluate(
            "[...document.querySelectorAll('dialog')].every((d) => d.scrollWidth <= d.clientWidth)"
        )
        return self.tab.evaluate("document.body.innerText")


def approves(people):
    return onnxruntime.InferenceSession(EXPORT).run(None, {"applicant": people.to_numpy(np.float32)})[0] == 1


@pytest.fixture(scope="module")
def people():
    """The invented applicants, each with a lower and a higher score as well."""
    invented = pd.read_csv(EXPORT.with_name("applicants.csv"), index_col="id")
    scored = pd.concat(invented.assign(ExternalRiskEstimate=score) for score in (60, 92))
    return scored.set_axis([f"p{number}" for number in range(len(scored))]).rename_axis("id")


@pytest.fixture
def tab(request, tmp_path):
    if request.param == "chromium":
        yield Chromium(request.getfixturevalue("visitor").page)
    else:
        with firefox(tmp_path) as opened:
            yield opened


@pytest.mark.parametrize(
    ("tab", "size"),
    [("chromium", LAPTOP), ("chromium", PHONE), ("firefox", LAPTOP)],
    ids=["chromium", "chromium-phone", "firefox"],
    indirect=["tab"],
)
def test_from_an_xgboost_export_to_a_printed_notice_and_a_report(tab, size, people, site, tmp_path):
    reader = pytest.importorskip("pypdf").PdfReader
    people.to_csv(table := tmp_path / "book.csv")
    user = Typist(tab, size["width"])
    tab.open(site.url, size)
    user.read("No plan yet")
    user.push("Upload a model")
    for name, path in [("ONNX file", EXPORT), ("Table of people (optional)", table)]:
        user.reach(name)
        tab.choose_file(path)
    user.push("Upload")

    user.read("Check the draft", settled=False)
    user.type("Name of class 1", "Yes")
    user.type("Shown as", "score")
    tab.press("Enter")
    user.read(f"{len(people)} matches")
    user.type("Search by id", "p2")
    tab.press("Enter")
    user.push("Find a plan")
    assert "Applicant p2 · trees.onnx" in user.read("gets “Yes”")

    tab.evaluate("window.print = () => (document.title = 'printing'); 0")  # In place of the system's dialog.
    user.push("Print notice")
    assert tab.evaluate("document.title") == "printing"
    printed = " ".join(" ".join(page.extract_text() for page in reader(io.BytesIO(tab.pdf())).pages).split())
    assert "Reference: p2" in printed and "Find a plan" not in printed
    until(lambda: tab.evaluate(FOCUSED) == "Print notice")
    score = int(re.search(r"score from 60 to (\d+)", printed, re.IGNORECASE)[1])
    assert f"60 → {score}" in user.read("Applicant p2")

    user.push("Back to the form", "Shift+Tab")
    user.push("Portfolio", "Shift+Tab")
    user.read("No portfolio open")
    user.push("Start the portfolio")
    refused = int(np.sum(~approves(people)))
    user.read(f"Not given “Yes”: {refused} of {len(people)} people")
    user.reach("Download report")
    assert b"Who has a way back" in tab.download("Enter")
    assert tab.errors == []
