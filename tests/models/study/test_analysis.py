"""All responses here are synthetic."""

import numpy as np
import pytest
from scipy import stats

from surefoot_models.study.analysis import analyse, benjamini_hochberg
from surefoot_models.study.responses import read_responses
from tests.policies import synthetic_rows, write_rows

PAPER = [0.052015, 0.68283, 0.0040023, 7.3757e-5, 0.54883, 0.28906, 0.17969, 0.22656]
PAPER += [0.0018259, 0.23269, 0.011171, 0.1097, 0.048119, 3.9552e-6, 0.60267, 1.4192e-5]


def analysed(folder, people):
    participants, problems = read_responses([write_rows(folder / "all.csv", [row for rows in people for row in rows])])
    assert problems == []
    return analyse(participants)


def test_six_of_the_papers_results_are_significant():
    significant = [p for p, verdict in zip(PAPER, benjamini_hochberg(PAPER), strict=True) if verdict]
    assert significant == [0.0040023, 7.3757e-5, 0.0018259, 0.011171, 3.9552e-6, 1.4192e-5]


def test_counts_give_the_papers_p_values(tmp_path):
    outcomes = [(True, False)] * 4 + [(False, True)] * 7 + [(True, True)] * 35 + [(False, False)] * 5
    people = [
        synthetic_rows(number, correct=[outcome] * 4, preference="complete" if number < 41 else "contrastive")
        for number, outcome in enumerate(outcomes)
    ]
    tests = analysed(tmp_path, people).tests
    assert (tests[4].test, tests[4].p) == ("exact McNemar", pytest.approx(0.54883, abs=5e-6))
    assert (tests[15].test, tests[15].p) == ("chi-square", pytest.approx(1.4192e-5, rel=1e-4))


def test_each_test_gets_the_right_data(tmp_path):
    rng = np.random.default_rng(0)
    seconds, difficulty = rng.uniform(5, 60, (20, 4, 2)).round(3), rng.integers(1, 6, (20, 4, 2))
    seconds[3, 1, 0], seconds[4, 2, 1] = 120.001, 120
    people = [synthetic_rows(number, seconds[number], difficulty=difficulty[number]) for number in range(20)]
    people[0] = synthetic_rows(0, seconds[0], difficulty=difficulty[0], practice=("left", "up"))
    analysis = analysed(tmp_path, [*people, synthetic_rows(20, practice=("left", "down"))])
    assert (analysis.participants, analysis.failed_practice, analysis.slow_pairs) == (20, ["synthetic-20"], 1)
    assert analysis.synthetic

    seconds[3, 1] = np.nan
    times = seconds - np.nanmean(seconds, axis=(1, 2), keepdims=True)
    kept = ~np.isnan(times[:, :, 0])
    in_contrast = np.add.outer(range(20), range(4)) % 2 == 1
    groups = [
        (times[:, :2, 0].ravel(), times[:, 2:, 0].ravel()),
        (times[:, ::2, 1].ravel(), times[:, 1::2, 1].ravel()),
        (times[in_contrast, 1], times[~in_contrast, 1]),
    ]
    p_values = [finding.p for finding in analysis.tests]
    assert p_values[:4] == pytest.approx([stats.ttest_rel(*times[kept[:, at], at].T).pvalue for at in range(4)])
    assert p_values[8:12] == pytest.approx([stats.wilcoxon(*difficulty[kept[:, at], at].T).pvalue for at in range(4)])
    assert p_values[12:15] == pytest.approx([stats.ttest_ind(*pair, nan_policy="omit").pvalue for pair in groups])


@pytest.mark.parametrize("options", [{}, {"practice": ("left", "left")}, {"seconds": np.full((4, 2), 200)}])
def test_too_few_data_give_no_result_and_no_error(tmp_path, options):
    tests = analysed(tmp_path, [synthetic_rows(0, **options)]).tests
    assert len(tests) == 16
    assert tests[0].p is None
    assert not any(finding.significant for finding in tests)


def test_files_may_be_saved_again_or_joined(tmp_path):
    plain = [write_rows(tmp_path / f"{number}.csv", synthetic_rows(number)) for number in range(2)]
    joined = tmp_path / "joined.txt"
    joined.write_text("".join("\ufeff" + path.read_text() for path in plain), encoding="utf-8")
    semicolons = write_rows(tmp_path / "excel.txt", synthetic_rows(0) + synthetic_rows(1), delimiter=";")
    participants, problems = read_responses([tmp_path])
    assert (len(participants), problems) == (2, [])
    assert read_responses([joined]) == read_responses([semicolons]) == (participants, [])


def test_each_bad_file_is_named_and_the_rest_are_read(tmp_path):
    rows = synthetic_rows(1)
    write_rows(tmp_path / "a-good.csv", synthetic_rows(0))
    faults = {
        write_rows(tmp_path / "again.csv", synthetic_rows(0)): "an earlier file has this participant",
        write_rows(tmp_path / "cut.csv", rows[:12]): "incomplete: there are 4 of 8 in 'question', 0 of 1 in 'memory'",
        write_rows(tmp_path / "header.csv", []): "incomplete",
        write_rows(tmp_path / "later.csv", [row | {"version": 2} for row in rows]): "version must be 1",
        write_rows(tmp_path / "rating.csv", [row | {"difficulty": 6} for row in rows]): "difficulty must be",
        write_rows(tmp_path / "retry.csv", synthetic_rows(1, practice=("left",))): "2 of 3 in 'practice'",
        write_rows(tmp_path / "sizes.csv", [row | {"complete_size": "small"} for row in rows]): "each condition needs",
        tmp_path / "table.csv": "no column",
    }
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    participants, problems = read_responses([tmp_path])
    assert [person.name for person in participants] == ["synthetic-0"]
    for (path, words), problem in zip(faults.items(), problems, strict=True):
        assert problem.startswith(str(path))
        assert words in problem
