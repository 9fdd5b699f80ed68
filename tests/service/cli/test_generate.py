import pytest

from surefoot_models import locate
from tests.service.cli.running import HEADER, REFUSED, SAFE, invoke
from tests.service.lender import save_lender, surplus


@pytest.fixture
def refused(desk):
    return desk.table(f"ann,{REFUSED}")


def test_a_plan_in_the_users_words(desk, refused):
    result = desk.run("generate", refused, "--delta", 0.02, "--limit", "income=max:5", "--limit", "debt=30..100")
    assert result.exit_code == 0
    assert "raise yearly income from 40 to 45" in result.stdout
    assert "lower debt from 50 to 30" in result.stdout


def test_the_bundled_model_works_by_name():
    table = locate("heloc")[0].with_name("applicants.csv").read_text().splitlines()[:2]
    result = invoke("generate", "heloc", "-", "--delta", 0.01, stdin="\n".join(table))
    assert result.exit_code == 0
    assert "lower revolving balance" in result.stdout


def test_every_plan_and_radius_gets_a_certificate_that_verifies(desk, refused):
    out = desk.folder / "out"
    options = "--delta", 0.02, "--optimal", "--radius", "--count", 2, "--certificates", out
    (row,) = desk.rows("generate", refused, *options, status=0)
    assert (row["cost"], row["optimal"], len(row["alternatives"])) == (pytest.approx(0.25), True, 1)
    assert {"ann.json", "ann.radius.json", "ann.plan-2.json"} <= {path.name for path in out.iterdir()}
    assert desk.run("verify", out).exit_code == 0


def test_budget(desk, refused):
    (row,) = desk.rows("generate", refused, "--budget", 0.305, status=0)
    assert row["delta"] == pytest.approx(0.0475, abs=1e-3)


def test_also(desk, refused):
    stricter = save_lender(desk.folder / "stricter.onnx", cut_off=20.5)
    (row,) = desk.rows("generate", refused, "--delta", 0.02, "--also", stricter, status=0)
    assert surplus(row["point"]) == 25


def test_frontier_gives_a_row_for_each_delta(desk, refused):
    rows = desk.rows("generate", refused, "--deltas", "0,0.02,0.05", status=0)
    expected = [("ann", 0, 11), ("ann", 0.02, 15), ("ann", 0.05, 21)]
    assert [(row["id"], row["delta"], surplus(row["point"])) for row in rows] == expected


def test_each_person_has_their_own_limits(desk):
    cells = "income=none", "debt=none; income=0..80", "", "debt=sideways"
    table = desk.table(*(f"{n},{REFUSED},{cell}" for n, cell in enumerate(cells)), header=f"{HEADER},Wishes")
    rows = desk.rows("generate", table, "--delta", 0.02, "--limits-column", "wishes", status=2)
    assert [list(row["changes"]) for row in rows[:2]] == [["debt"], ["income"]]
    assert rows[2]["status"] == "found"
    assert "row 4: Cannot read the limit 'debt=sideways'" in rows[3]["error"]


def test_no_plan_names_the_limit_in_the_way(desk, refused):
    result = desk.run("generate", refused, "--delta", 0.02, "--limit", "income=none", "--limit", "debt=45..50")
    assert result.exit_code == 1
    assert "there is one without this limit: yearly income cannot change" in result.stdout


def test_semifactual(desk):
    result = desk.run(
        "generate", desk.table(f"a,{SAFE}"), "--delta", 0.02, "--kind", "semifactual", "--vary", "debt:up"
    )
    assert "still Approved even if debt went from 50 to 55" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --delta"),
        (["--delta", 0, "--budget", 1], "--budget and --delta do not go together"),
        (["--budget", -1], "budget must be"),
        (["--frontier", "--count", 2], "--frontier and --count"),
        (["--deltas", "0;1"], "--deltas takes numbers"),
        (["--delta", 0, "--vary", "debt"], "Add --kind semifactual"),
        (["--delta", 0, "--kind", "semifactual", "--optimal"], "--kind semifactual and --optimal"),
        (["--delta", 0, "--limit", "dept=none"], "Did you mean 'debt'?"),
        (["--delta", 0, "--limit", "debt=up", "--limit", "debt=down"], "two limits"),
        (["--delta", 0, "--also", "absent.onnx"], "absent.onnx"),
    ],
)
def test_a_bad_option_is_reported_before_any_row(desk, refused, options, message):
    result = desk.run("generate", refused, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
