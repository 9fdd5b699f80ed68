import io
import json
import sys
import tracemalloc
from collections import deque

import openpyxl
import pandas as pd
import pytest

from surefoot.errors import InputError
from surefoot.features.feature import Feature
from surefoot.features.file import FeatureSet
from surefoot.features.text import EncodingGuessed
from surefoot.inputs.tables import read_rows

CLEAN = """id,delta,income,debt ratio,accounts,city,school-years,note
11,0.02,52000.5,0.35,3,Köln,few,first
A-7,0.015,1250,-1.125,1200,São Paulo,many,second
007,0.1,103400.25,2.5,-9,New York,some,third
"""
EXPECTED = [
    (11, 0.02, [52000.5, 0.35, 3, "Köln", "few"]),
    ("A-7", 0.015, [1250, -1.125, 1200, "São Paulo", "many"]),
    ("007", 0.1, [103400.25, 2.5, -9, "New York", "some"]),
]
FRAME = pd.read_csv(io.StringIO(CLEAN)).assign(id=[11, "A-7", "007"])
GERMAN = FRAME.to_csv(sep=";", decimal=",", index=False)
HEADER, BODY = CLEAN.split("\n", 1)
PAIR = FeatureSet((Feature("a"), Feature("b")))


def rows_of(content, features):
    return list(read_rows(io.BytesIO(content.encode() if isinstance(content, str) else content), features, "t"))


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1250,0", "1.250").replace("1200", "1.200").replace("52000", "52 000"),
    "quoted decimal commas": FRAME.to_csv(decimal=",", index=False),
    "currency": CLEAN.replace("1250", '"$1,250"').replace("-1.125", "(1.125)").replace("-9", "−9"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": FRAME.to_csv(sep=" ", index=False),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "sep=;\r\nApplicants, by income;;\r\n;;\r\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n"),
    "repeated header": CLEAN.replace("first\n", f"first\n{HEADER}\n"),
    "index": FRAME.to_csv(),
    "index without a header cell": FRAME.to_csv(index_label=False),
    "order": FRAME[FRAME.columns[::-1]].to_csv(index=False),
    "case and spaces": CLEAN.upper().replace(",", " , "),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "note on two lines": CLEAN.replace("first", '"one,\n""two"""'),
    **{name: GERMAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]},
    "xlsx": workbook([["Read me"]], [["Applicants"], [], [None, *FRAME], *([None, *row] for row in FRAME.values)]),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON with a header": json.dumps([list(FRAME), *FRAME.values.tolist()]),
    "JSON with a last comma": FRAME.to_json(orient="records")[:-1] + ",\n]",
    "JSON of lists": json.dumps(FRAME.to_dict("list")),
    "indented JSON in UTF-16": FRAME.to_json(orient="records", indent=2).encode("utf-16"),
    **{f"JSON {name}": FRAME.to_json(orient=name) for name in ["records", "columns", "index", "split", "table"]},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore:.* is not Unicode")
def test_every_form_gives_the_clean_files_rows(loan, form):
    rows = rows_of(FORMS[form], loan)
    assert [row.error for row in rows] == [None] * 3
    assert [(row.id, row.delta, list(row.point.values())) for row in rows] == EXPECTED


def test_standard_input_and_other_columns(loan, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert [row.extra for row in read_rows("-", loan)] == [{"note": note} for note in ("first", "second", "third")]


def test_results_can_be_read_back():
    (row,) = rows_of('{"id": 4, "status": "found", "delta": 0.1, "point": {"a": 1, "b": 2}}', PAIR)
    assert (row.id, row.delta, row.point) == (4, 0.1, {"a": 1, "b": 2})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n,4\n5,6", r"t, row 2 (line 3): a is empty"),
        ("a,b\n1,2\nNaN,4\n5,6", "a is 'NaN'"),
        ("a,b\n1,2\n1e999,4\n5,6", "a is infinite"),
        ("a,b\n1,2\n3,5,4\n5,6", "3 cells, but the header has 2"),
        ("a,b\n1,2\n3\n5,6", "1 cells, but the header has 2"),
        ('a,b\n1,2\n"3,4\n5,6', "1 cells"),
        ("a;b\n1;2\n1.234;4\n5;6", "could mean 1.234 or 1234"),
        ('a,b\n1,2\n"1,234",4\n5,6', "could mean 1.234 or 1234"),
        ('{"a": 1, "b": 2}\n{"a": 3,\n{"a": 5, "b": 6}', "not valid JSON"),
        ('{"a": 1, "b": 2}\n{"a": 3}\n{"a": 5, "b": 6}', "b is missing"),
        ('[{"a": 1, "b": 2}, {"a": null, "b": 4}, {"a": 5, "b": 6}]', "(item 2): a is empty"),
        ('[{"a": 1, "b": 2}, {"a": 3, "a": 3, "b": 4}, {"a": 5, "b": 6}]', "'a' twice"),
        ("[1, 2]\n[3]\n[5, 6]", "1 values"),
        pytest.param(workbook([["a", "b"], [1, 2], [3], [5, 6]]), "b is empty", id="xlsx"),
    ],
)
def test_a_bad_row_costs_that_row_only(content, message):
    first, bad, last = rows_of(content, PAIR)
    assert (first.point, last.point, last.id) == ({"a": 1, "b": 2}, {"a": 5, "b": 6}, 3)
    assert (bad.id, bad.point) == (2, None)
    assert message in bad.error


def test_other_cells_or_the_range_settle_an_ambiguous_number():
    assert rows_of("a;b\n1.234;1\n2;0,5", PAIR)[0].point["a"] == 1234
    assert rows_of("a;b\n1.234;1\n2;0.5", PAIR)[0].point["a"] == 1.234
    assert rows_of("a,b\n1.234,1", PAIR)[0].point["a"] == 1.234
    ranged = FeatureSet((Feature("a", range=(0, 10)), Feature("b", range=(100, 9000))))
    assert rows_of("a;b\n1,234;1.234", ranged)[0].point == {"a": 1.234, "b": 1234}


def test_a_bad_delta_leaves_the_point_usable():
    negative, empty = rows_of("a,b,delta\n1,2,-0.1\n1,2,", PAIR)
    assert (negative.point, negative.delta, empty.delta, empty.delta_error) == ({"a": 1, "b": 2}, None, None, None)
    assert "delta must be 0 or more" in negative.delta_error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("1,2,3,4,5\n6,7,8,9,0", "no header"),
        (CLEAN.replace("accounts", "acounts"), "'acounts' is not a feature. Did you mean 'accounts'"),
        (CLEAN.replace("note", "income"), "two columns named 'income'"),
        ('[{"income": 1', "not valid JSON"),
        ('{"columns": [""], "data": [[1]]}', "no header"),
        ("[" * 100_000, "nests too deep"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected Excel"),
        (bytes(range(200)), "not a table"),
    ],
    ids=range(11),
)
def test_a_bad_table_is_named(loan, content, message):
    with pytest.raises(InputError, match=f"^t: .*{message}"):
        rows_of(content, loan)


def test_a_missing_file_is_named(loan, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot read it"):
        next(read_rows(tmp_path / "absent.csv", loan))


@pytest.mark.parametrize(
    "text",
    [
        ",id,h,w\n0,5,1.5,60\n",
        "People, 2024\nid;h;w\n5;1,5;60\n",
        '{"id": 5, "h": 1.5, "w": 60}',
        '[["id", "h", "w"], [5, 1.5, 60]]',
    ],
)
def test_without_a_feature_file_points_carry_the_tables_names(text):
    (row,) = rows_of(text, FeatureSet((Feature("x0"), Feature("x1")), unnamed=True))
    assert (row.id, row.point) == (5, {"h": 1.5, "w": 60})


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [("a,b\n", "{0},1\n", ""), ("", '{{"a":{0},"b":1}}\n', ""), ("[", '{{"a":{0},"b":1}},', "[1,2]]")],
)
def test_memory_does_not_grow_with_the_rows(start, row, end):
    peaks = []
    for count in (300, 3000):
        stream = io.BytesIO((start + "".join(row.format(f"{n}{'0' * 250}") for n in range(1, count)) + end).encode())
        tracemalloc.start()
        (last,) = deque(read_rows(stream, PAIR), maxlen=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert last.point and last.number >= count - 1
    assert peaks[1] < 1.5 * peaks[0]


def named(name, before=0):
    return "a,b,name\n" + "1,2,plain\n" * before + f"1,2,{name}\n"


@pytest.mark.parametrize("before", [0, 24, 3000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_western_words_need_no_encoding(encoding, before, recwarn):
    names = ["é", "São Paulo", "Müller", "Tromsø", "crème brûlée", "¿Qué?", "£k per m³", "Œuvre", "O’Neil €5"]
    for name in names[: 2 if before > 99 else None]:
        assert rows_of(named(name, before).encode(encoding), PAIR)[-1].extra == {"name": name}
    assert any(one.category is EncodingGuessed for one in recwarn) == (encoding == "cp1252")


def test_two_encodings_in_one_table_do_not_pass_unnoticed():
    with pytest.warns(EncodingGuessed, match="KÃ¶ln"):
        rows_of(named("Köln").encode() + "1,2,Zürich".encode("cp1252"), PAIR)
    with pytest.raises(InputError, match=r"not all in the encoding utf-8.*--encoding"):
        rows_of((named("Köln") + "1,2,plain\n" * 3000).encode() + "1,2,Zürich".encode("cp1252"), PAIR)


def test_a_letter_may_lie_across_two_reads():
    for padding in range(235, 250):
        assert rows_of(named(name := "x" * padding + "ö"), PAIR)[0].extra == {"name": name}


@pytest.mark.parametrize("before", [0, 3000])
@pytest.mark.parametrize(("name", "encoding"), [("Łódź", "cp1250"), ("Gdańsk", "cp1250"), ("Москва", "cp1251")])
@pytest.mark.filterwarnings("error")
def test_another_code_page_must_be_named(name, encoding, before):
    content = named(name, before).encode(encoding)
    with pytest.warns(EncodingGuessed, match=f"'{name.encode(encoding).decode('cp1252')}'.*--encoding"):
        rows_of(content, PAIR)
    assert list(read_rows(io.BytesIO(content), PAIR, encoding=encoding))[-1].extra == {"name": name}


@pytest.mark.parametrize(("encoding", "message"), [("zlib", "no encoding"), ("?", "no encoding"), ("ascii", "not all")])
def test_a_wrong_encoding_is_named(encoding, message):
    with pytest.raises(InputError, match=message):
        list(read_rows(io.BytesIO(named("ö").encode()), PAIR, encoding=encoding))


@pytest.mark.parametrize(
    ("content", "refused"),
    [
        ("id,a,b\n1,1,2\n2,3,4\nTotal,4,6", [3]),
        ("id,a,b\n1,1,2\nSUM:,1,2\nAverage,1,2\n,,\n", [2, 3]),
        ("id,a,b\n1,1,2\nSubtotal,1,2\nSum,3,4\nMax,3,4", [2]),
        ("name,a,b\nAnn,1,2\nGrand total,1,2", [2]),
        pytest.param(workbook([["a", "b", "ID"], [1, 2, 1], [1, 2, "Gesamt"]]), [2], id="xlsx"),
    ],
)
def test_a_summary_row_is_not_a_person(content, refused):
    rows = rows_of(content, PAIR)
    assert [row.number for row in rows if row.point is None] == refused
    assert "summary, not a person" in rows[refused[0] - 1].error


@pytest.mark.parametrize("layout", ["[{},\n{}]", "{}\n{}", "\n{} {}", '{{"rows": [\n{},\n{}]}}'])
def test_pythons_nan_in_json_costs_its_row_only(layout):
    bad, good = rows_of(layout.format('{"a": NaN, "b": 1}', '{"a": 1, "b": 2, "note": NaN}'), PAIR)
    assert "a is NaN" in bad.error and good.point == {"a": 1, "b": 2}


def test_a_list_that_breaks_off_keeps_its_rows():
    rows = read_rows(io.BytesIO(b'[{"a": 1, "b": 2}, {"a": 3'), PAIR)
    assert next(rows).point == {"a": 1, "b": 2}
    with pytest.raises(InputError, match=r"not valid JSON.*item 2"):
        next(rows)


def test_a_fault_of_encoding_deep_in_a_list_is_named():
    with pytest.raises(InputError, match=r"^t: it is not all in the encoding cp1252"), pytest.warns(EncodingGuessed):
        rows_of(("[" + "[1, 2]," * 3000 + '["Źródło"]]').encode("cp1250"), PAIR)


@pytest.mark.parametrize("layout", ["```json\n{}\n```", "// exported\r\n{}", "/* exported */\n[\n{}]"])
def test_json_below_a_comment_or_a_fence_is_not_taken_for_a_table(layout):
    with pytest.raises(InputError, match="a comment or a Markdown fence"):
        rows_of(layout.format('{"a": 1, "b": 2}'), PAIR)
    assert rows_of(layout.format("a,b\n1,2\n"), PAIR)[0].point == {"a": 1, "b": 2}
