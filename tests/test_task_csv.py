import csv
import io

import numpy as np
import pandas as pd
import pytest
from helpers import SAMPLE, read_rows, write_rows
from hypothesis import given
from hypothesis import strategies as st

from emovote.data.task_csv import read_task_csv
from emovote.runtime.errors import EmovoteError

CLEAN = 'id,text,joy,fear\n01,"Größe, ""schön"" und\nweit",1,0\n02,NA,0,0\n03,#NAME?,0,1\n'
EXPECTED = pd.DataFrame(
    {
        "id": ["01", "02", "03"],
        "text": ['Größe, "schön" und\nweit', "NA", "#NAME?"],
        "joy": [1.0, 0, 0],
        "fear": [0.0, 0, 1],
    }
)


def read(folder, content, highest=1):
    path = folder / "file.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_task_csv(path, "deu.csv", highest)


def resaved(change=lambda row: row, header=lambda row: row, **dialect):
    first, *rows = csv.reader(io.StringIO(CLEAN))
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header(first), *map(change, rows)])
    return out.getvalue()


def spelt(yes, no):
    return resaved(lambda row: [*row[:2], *(yes if cell == "1" else no for cell in row[2:])])


VARIANTS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decomposed": CLEAN.replace("ö", "o\u0308"),
    "semicolons": "sep=;\n" + resaved(delimiter=";"),
    "tabs": resaved(delimiter="\t"),
    "title": "My labels, March\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n02", "\n\n,,,\n02") + "\n\n",
    "header case": resaved(header=lambda row: [f" {cell.title()} " for cell in row]),
    "column order": resaved(lambda r: [r[2], r[1], r[3], r[0]], lambda r: [r[2], r[1], r[3], r[0]]),
    "floats": spelt("1.0", "0.0"),
    "booleans": spelt("TRUE", "FALSE"),
    "words": spelt("yes", "No"),
    "ticks": spelt("x", ""),
    "remarks": resaved(lambda row: [*row, "ask again"], lambda row: [*row, "Remarks"]),
    "row numbers": resaved(lambda row: ["7", *row], lambda row: ["", *row]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, variant):
    pd.testing.assert_frame_equal(read(tmp_path, VARIANTS[variant]), EXPECTED)


def test_a_windows_code_page_is_decoded(tmp_path):
    content = (SAMPLE / "track_a/train/deu.csv").read_text("utf-8").encode("cp1252", "ignore")
    assert "ü" in content.decode("cp1252")
    pd.testing.assert_frame_equal(read(tmp_path, content), read(tmp_path, content.decode("cp1252")))


def test_an_accent_deep_in_a_large_file_survives(tmp_path):
    rows = "".join(f"{i},some plain words to fill the file,0\n" for i in range(10_000))
    assert read(tmp_path, f"id,text,joy\n{rows}z,café 😀,1\n")["text"].iloc[-1] == "café 😀"


@pytest.mark.parametrize("text", ["wow ~{ab~} ok", "Ctrl+AltDelet- a+AGEAYgBj- c"])
def test_plain_ascii_is_never_taken_for_an_escape_encoding(tmp_path, text):
    assert read(tmp_path, f"id,text,joy\n1,{text},0\n")["text"].tolist() == [text]


def test_an_emotion_that_nobody_ticked_is_all_no(tmp_path):
    write_rows(tmp_path / "dev.csv", [["id", "text", "joy", "fear", "awe"], [1, "a", "x", "", ""]])
    table = read_task_csv(tmp_path / "dev.csv", "dev.csv", 1, emotions=["joy", "fear"])
    np.testing.assert_array_equal(table[["joy", "fear", "awe"]], [[1, 0, np.nan]])


def test_an_empty_cell_is_unknown(tmp_path):
    table = read(tmp_path, "id,text,joy,fear\n1,a,0,\n2,b,NA,NaN\n3,c,3,\n", highest=3)
    np.testing.assert_array_equal(table[["joy", "fear"]], [[0, np.nan], [np.nan] * 2, [3, np.nan]])


TEXTS = st.lists(st.text('ab ,;"\n\t|\\{}=é😀', min_size=1).map(str.strip), min_size=1, max_size=6)


@given(TEXTS)
def test_any_text_survives_a_round_trip(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("csv") / "file.csv"
    write_rows(path, [["id", "text", "joy"], *([i, text, 0] for i, text in enumerate(texts))])
    assert read_task_csv(path, "file", 1)["text"].tolist() == [
        row[1] for row in read_rows(path)[1:]
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text,joy\n1,a,0\n2,b,2\n", "deu.csv, line 3, column joy: '2' is not 0 or 1"),
        ("id,text,joy\n1,a,0\n2,b,0.5\n", "line 3, column joy: '0.5'"),
        ("id,text,joy\n1,a,0\n2,b,-1\n", "line 3, column joy: '-1'"),
        ('id,text,joy\n1,"a\nb",0\n2,b,1\n3,c,maybe\n', "line 5, column joy: 'maybe'"),
        ("id,text,joy\n" + "".join(f"{i},a,tak\n-{i},b,nie\n" for i in range(9)), "'tak' is not"),
        ("id,text,joy,fear\n1,a,1,\n2,b,,1\n3,c,0,1\n", "line 2, column fear: it has more blanks"),
        ("id,text,joy\n1,a,0\n1,b,1\n", "line 3: the id '1' is used twice"),
        ("id,text,joy\n,a,0\n", "line 2: the id is empty"),
        ("id,text,joy\n1,a, b,0\n", "line 2: 4 cells under a header of 3"),
        ('id,text,joy\n1,"a,0\n2,b,1\n', "line 2: a double quote is not closed"),
        ("id,text,joy\n1," + "a" * 100_001 + ",0\n", "over 100,000 characters"),
        ("id,text,joy,Joy\n1,a,0,1\n", "2 columns named 'joy'"),
        ("id,text,=A1\n1,a,0\n", "reads as a formula"),
        ("id,sentence,joy\n1,a,0\n", "no header with the columns id and text"),
        ("id,text,joy\n", "has no rows"),
        ("", "no header"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, "not a text file"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_names_its_cause(tmp_path, content, message):
    with pytest.raises(EmovoteError, match=message):
        read(tmp_path, content)
