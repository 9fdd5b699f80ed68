"""Peers, waiting, drift and the most changes at the command line."""

from tests.service.cli.running import REFUSED, invoke
from tests.service.lender import FEATURES

PEOPLE = "p1,90,60,36", "p2,93,62,38", "p3,91,55,37", "p4,10,80,60", "p5,20,5,25"


def test_a_plan_among_people_from_two_workers(desk):
    like, rows = desk.table(*PEOPLE, name="people.csv"), desk.table(f"ann,{REFUSED}", "bob,45,50,80")
    ann, bob = desk.rows("generate", rows, "--delta", 0.01, "--like", like, "--within", 0.5, "--workers", 2, status=1)
    assert ann["point"]["income"] > 63 and ann["distance"] <= ann["within"] == 0.5
    assert (bob["status"], bob["blocking_limit"]["limit"]) == ("none_exists", "within")
    assert "from the nearest peer" in desk.run("generate", rows, "--delta", 0.01, "--like", like).stdout


def test_the_most_changes(desk):
    (row,) = desk.rows("generate", desk.table(f"ann,{REFUSED}"), "--delta", 0.01, "--max-changes", 0, status=1)
    assert row["blocking_limit"]["limit"] == "max_changes"


def test_waiting_is_one_step_in_words(desk):
    desk.features.write_text(FEATURES.replace('change = "up"', "with_time = 3") + "[time]\ncost = 0.001\n")
    result = desk.run("generate", desk.table(f"ann,{REFUSED}"), "--delta", 0, "--certificates", desk.folder / "out")
    assert "wait 7 months" in result.stdout and "income" not in result.stdout
    assert invoke("verify", desk.model, desk.folder / "out").exit_code == 0


def test_drift_for_every_job(desk):
    safe, options = desk.table("ann,70,50,37"), ("--drift", 0.02, "--certificates", desk.folder / "out")
    assert "in a drifted model" in desk.run("check", safe, "--delta", 0.02, *options).stdout
    assert 0 < desk.rows("radius", safe, *options, status=0)[0]["proved"] < 0.02
    assert desk.rows("generate", safe, "--delta", 0.02, *options, status=0)[0]["cost"] > 0
    assert invoke("verify", desk.model, desk.folder / "out").exit_code == 0
