"""Users' files as tables."""

import csv
import datetime
import io
import json
import os

import pandas as pd
import pytest
import xlsxwriter

from emovote.data.formats.formulas import FORMULA
from emovote.data.formats.opening import open_table
from emovote.data.formats.table import as_text
from emovote.runtime.errors import EmovoteError


def read(path, content, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = open_table(path, path.name, **options)
    return [table.header, *(cells for _, cells in table.rows())]


SPANISH = ["¿Por qué no llegó él?", "¡Qué día más bonito!", "L´Hospitalet me dio alegría"]
GERMAN = ["Schöne Grüße aus München", "Ich ärgere mich über die Verspätung", "Das wäre süß"]


@pytest.mark.parametrize(
    ("texts", "saved", "given"),
    [
        (SPANISH, "cp1252", ""),
        (GERMAN, "mac-roman", ""),
        (["5 € für Œuvres"], "iso8859-15", "Latin9"),
        (SPANISH, "utf-8-sig", "utf-8"),
        (SPANISH, "utf-16", "utf-16-le"),
        (["plain"], "ascii", "cp1252"),
    ],
)
def test_an_encoding_is_guessed_or_given(tmp_path, texts, saved, given):
    content = "\n".join(["text", *texts]).encode(saved)
    assert read(tmp_path / "a.csv", content, encoding=given) == [[t] for t in ["text", *texts]]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("saved", "given", "message"),
    [
        ("utf-8", "klingon", "--encoding klingon is unknown"),
        ("utf-8", "hex", "--encoding hex is unknown"),
        ("utf-8", "cp1252", "is in utf-8, not cp1252"),
        ("utf-16", "latin-1", "is in utf-16, not latin-1"),
        ("cp1252", "utf-8", "is not all in utf-8.*--encoding"),
    ],
)
def test_a_wrong_encoding_is_named(tmp_path, name, saved, given, message):
    with pytest.raises(EmovoteError, match=message):
        read(tmp_path / name, f'{{"text": "{SPANISH[0]}"}}'.encode(saved), encoding=given)


def as_csv(rows):
    csv.writer(content := io.StringIO()).writerows(rows)
    return content.getvalue()


def as_xlsx(rows):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                sheet.write_string(number, column, cell)
    return content.getvalue()


NAMES, QUESTIONS = ["ResponseId", "Q1", "Q2"], ["Response ID", "How was it?", "You felt?"]
IMPORT_IDS = [json.dumps({"ImportId": name}) for name in NAMES]
ANSWERS = [["R_1", "fine", "joy"], ["R_2", "awful", "fear"]]


@pytest.mark.parametrize(("name", "save"), [("a.csv", as_csv), ("a.xlsx", as_xlsx)])
@pytest.mark.parametrize(
    "extra",
    [[QUESTIONS, IMPORT_IDS], [QUESTIONS], [IMPORT_IDS], [["Who", "How", "What"], IMPORT_IDS]],
)
def test_extra_header_rows_are_not_data(tmp_path, name, save, extra):
    two_exports = [NAMES, *extra, *ANSWERS] * 2
    assert read(tmp_path / name, save([NAMES, *extra, *ANSWERS])) == [NAMES, *ANSWERS]
    assert read(tmp_path / name, save(two_exports)) == [NAMES, *ANSWERS * 2]


@pytest.mark.parametrize(
    "rows",
    [
        [["text", "joy", "so_so"], ["a", "Joy", "So so"], ["b", "", ""], ["c", "", ""]],
        [["text", "joy", "fear"], ["a", "joy", "fear"], ["b", "joy", "fear"]],
        [["id", "text"], ["1", "Text"], ["2", "more"]],
        [["text", "0", "1"], ["a", "0", "1"], ["b", "1", "0"]],
    ],
)
def test_a_first_row_that_repeats_a_name_is_data(tmp_path, rows):
    assert read(tmp_path / "a.csv", as_csv(rows)) == rows


FRAME = pd.DataFrame({"text": ["glad", "sad"], "tags": [["joy"], []]})


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["list", "dict", "records"])
def test_json_may_hold_rows_or_columns(tmp_path, orient, indent):
    content = json.dumps(FRAME.to_dict(orient), indent=indent)
    assert read(tmp_path / "a.json", content) == [list(FRAME), ["glad", ["joy"]], ["sad", []]]


def test_json_keeps_named_rows_and_a_lone_row(tmp_path):
    rows = read(tmp_path / "a.json", FRAME.set_axis(["x", "y"]).to_json())
    assert [row[:2] for row in rows] == [["", "text"], ["x", "glad"], ["y", "sad"]]
    assert read(tmp_path / "a.json", '{"text": "a", "n": [1, 2]}')[1:] == [["a", [1, 2]]]
    with pytest.raises(EmovoteError, match="different lengths: text 2, id 1"):
        read(tmp_path / "a.json", '{"text": ["a", "b"], "id": [1]}')


@pytest.mark.parametrize("around", ["{0}\n{0}\n{1}\n", "[\n{0},\n{1}\n]"])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("[" * 5000 + "]" * 5000, "nested"),
        ('{"a":' * 300 + "1" + "}" * 300, "nested"),
        ("7" * 5000, "too large"),
        ("-1e999", "too large"),
        ("nope", "not valid JSON"),
    ],
    ids=range(5),
)
def test_extreme_json_is_refused_with_its_line(tmp_path, around, value, message):
    content = around.format(json.dumps({"text": '"[' * 999}), f'{{"text": "a", "n": {value}}}')
    with pytest.raises(EmovoteError, match=f"a.json, line 3: .*{message}"):
        read(tmp_path / "a.json", content)


def test_a_huge_cell_is_read(tmp_path):
    rows = [["page", "text"], ["<p>\n" * 50_000, "a"], ["", "b"]]
    assert read(tmp_path / "a.csv", as_csv(rows)) == rows


def test_a_parquet_file_may_have_any_name(tmp_path):
    assert read(tmp_path / os.fsdecode(b"caf\xe9.parquet"), FRAME.to_parquet())[1][0] == "glad"


@pytest.mark.parametrize(
    ("value", "shown", "text"),
    [
        (501, "00000", "00501"),
        (1234567, "00000", "1234567"),
        (12345678, r"000\-00\-0000", "012-34-5678"),
        (1.5, "00000", "1.5"),
        (0.256, "0%", "0.256"),
        (1.25, "[h]:mm:ss", "30:00:00"),
        (1e300, "General", "1e+300"),
    ],
)
def test_a_workbooks_cell_keeps_its_zeros_and_is_never_rounded(tmp_path, value, shown, text):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("C3", ["text", "value"])
        sheet.write_row("C4", ["a", value], book.add_format({"num_format": shown}))
    assert as_text(read(tmp_path / "a.xlsx", content.getvalue())[1][-1]) == text


def test_a_negative_duration():
    assert as_text(-datetime.timedelta(minutes=90.5)) == "-1:30:30"


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "=)", "\t=A1", "+SUM(1)", "@SUM(1)", "- sum(A1)", "--(_xlfn.CONCAT(1))", "+A1"),
        *("@A1", "-$B$2*3", "-a1-b1", "+A1:B2", "+'My sheet'!A1", "-Data!B2", "-1+A1"),
        *("-2+3+cmd|' /C calc'!A0", '+"a b"&HYPERLINK("x")', "-(1)*ABS(2)", '+A1&"x"'),
    ],
)
def test_a_formula_is_told(text):
    assert FORMULA.match(text)


@pytest.mark.parametrize(
    "text",
    [
        *("@anna hi", "@bob12", "@Bob12 thanks", "@JB007 thanks (really)", "@a @b1", "@al1: hi!"),
        *("-", "---", "- an item (or two)", "- A1 sauce", "-5", "-1.5e-3", "-1E5", "-10% off"),
        *("+1", "+1 (555) 010", "+49-30-123", "-_-", "a=b", "'=1", "@anna see f(x)", "-2(ish)"),
        pytest.param("-" + "1+" * 50_000, id="long"),
    ],
)
def test_mentions_dashes_and_numbers_are_no_formulas(text):
    assert not FORMULA.match(text)
