"""Runs the blocks of docs/german-credit.md."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from surefoot_service.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs/german-credit.md").read_text(encoding="utf-8")
JOB_LEVELS = ["unemployed", "below_1_year", "1_to_4_years", "4_to_7_years", "7_years_or_more"]
SEXES = ["female_divorced_separated_married", "male_divorced_separated", "male_married_widowed", "male_single"]


def block(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def run(line):
    command, _, target = line.partition(" > ")
    result = CliRunner().invoke(app, shlex.split(command)[1:])
    assert result.exit_code == 0, result.output
    if target:
        Path(target).write_text(result.stdout, encoding="utf-8")
    return result.stdout


def edit_as_the_page_says(path):
    text = path.read_text(encoding="utf-8")
    *features, rule = block("toml").split("\n\n")
    for table in features:
        heading = "\n".join(table.splitlines()[:2])
        text, count = re.subn(re.escape(heading) + r"(\n.+)*", table, text)
        assert count == 1
    path.write_text(text + rule, encoding="utf-8")


def invented_loans(count=600):
    """Being male and young helps, which tempts a plan to break the limits."""
    draw = np.random.default_rng(0)
    loans = pd.DataFrame(
        {
            "duration_months": draw.integers(4, 73, count),
            "credit_amount": draw.integers(250, 18425, count),
            "savings": draw.choice(["none", "some", "plenty"], count),
            "employment_since": draw.choice(JOB_LEVELS, count),
            "personal_status_sex": draw.choice(SEXES, count),
            "age": draw.integers(19, 76, count),
            "foreign_worker": draw.choice(["no", "yes"], count),
        }
    )
    score = 5 * (loans.savings == "plenty") + loans.personal_status_sex.str.startswith("male")
    score = score - loans.age / 40 - loans.duration_months / 50
    return loans.assign(credit_risk=np.where(score > 0, "good", "bad"))


@pytest.mark.parametrize("data", ["real", "invented"])
def test_the_walk_ends_in_proved_plans_in_words(data, request, tmp_path, monkeypatch):
    if data == "real":
        shutil.copy(request.getfixturevalue("shared") / "data/tabular/german_credit.csv", tmp_path)
    else:
        invented_loans().to_csv(tmp_path / "german_credit.csv", index=False)
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(block("python"), encoding="utf-8")
    pipeline = runpy.run_path("train.py")["pipeline"]
    init, generate, verify = block("sh").splitlines()
    run(init)
    edit_as_the_page_says(Path("features.toml"))
    plans = pd.DataFrame([json.loads(line)["point"] for line in run(generate + " --json").splitlines()])
    people = pd.read_csv("refused.csv")

    assert "3 verified" in run(verify)
    assert list(pipeline.predict(people)) == ["bad"] * 3
    assert list(pipeline.predict(plans)) == ["good"] * 3
    assert (plans.age >= people.age).all()
    assert (plans.personal_status_sex == people.personal_status_sex).all()
    words = [name for name in people if name not in people.select_dtypes("number")]
    assert (plans[words] != people[words]).any(axis=None)
