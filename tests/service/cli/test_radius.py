from tests.service.cli.running import FRAGILE, REFUSED, SAFE


def test_brackets_hold_the_true_radii(desk):
    rows = desk.rows("radius", desk.table(f"a,{SAFE}", f"b,{FRAGILE}"), "--tolerance", 1e-3, status=0)
    for row, radius in zip(rows, (0.0475, 0.0075), strict=True):
        assert row["proved"] < radius <= row["refuted"] + 1e-7 <= row["proved"] + 1.001e-3


def test_the_table_rounds_a_bracket_outwards(desk):
    table = desk.table(f"a,{SAFE}")
    (row,) = desk.rows("radius", table, "--tolerance", 1e-5, status=0)
    _, word, proved, refuted, *_ = desk.run("radius", table, "--tolerance", 1e-5).stdout.splitlines()[1].split()
    assert word == "measured"
    assert 0.0474 < float(proved) <= row["proved"] < row["refuted"] <= float(refuted) < 0.0476


def test_exit_statuses(desk):
    assert desk.rows("radius", desk.table(f"a,{REFUSED}"), status=1)[0]["proved"] is None
    assert desk.rows("radius", desk.table(f"a,{SAFE}"), "--timeout", 0, status=3)[0]["reason"]
    assert desk.rows("radius", desk.table(f"a,{SAFE}"), "--tolerance", 0, status=2) == []
