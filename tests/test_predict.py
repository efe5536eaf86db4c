"""From a user's table, through DVC, to a model that labels files."""

import datetime
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from helpers import read_params, read_rows, run, set_params, write_rows
from python_calamine import CalamineWorkbook
from workspaces import members_in, repro, trim_params

import emovote
from emovote.cli import main
from emovote.data.formats import writing

LABELS = ["<b>rare</b>", "fear", "joy", "never"]
SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def sheet(train, tmp_path_factory):
    """120 rows. One label has two positives, one has none, and `fear` is sometimes wrong."""
    rows = train[:120].assign(text=lambda own: own["text"] + f" {SCRIPT}")
    fear = np.where(rows.index % 5, rows["presence_fear"], 1 - rows["presence_fear"])
    columns = [rows["text"], rows["intensity_joy"], fear, (rows.index < 2) * 1, 0, "ok"]
    names = ["Comment", "Joy", "Fear", "<b>rare</b>", "never", "Any notes?"]
    path = tmp_path_factory.mktemp("sheet") / "survey.csv"
    pd.DataFrame(dict(zip(names, columns, strict=True))).to_csv(path, sep=";", index=False)
    return path


@pytest.fixture(scope="module")
def finished(sheet):
    printed = run(
        sheet.parent,
        "emovote",
        "init",
        "work",
        "--profile",
        "lexical",
        "--data",
        sheet,
        "--labels",
        ",".join(LABELS),
    )
    assert "the column 'comment'" in printed
    set_params(sheet.parent / "work", {"run.stackers": ["xgboost"], "export.credit": "Our survey."})
    trim_params(sheet.parent / "work")
    repro(sheet.parent / "work")
    return sheet.parent / "work"


@pytest.fixture
def model(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(finished / "model", tmp_path / "moved")


def predict(*arguments):
    main(["predict", "--model", "moved", *map(str, arguments)])


def test_an_own_workspace_ends_in_a_model_and_a_report_and_no_submission(finished):
    data = read_params(finished)["data"]
    assert (data["tracks"], data["table"]["ignored"]) == (["a", "b"], ["any notes?"])
    assert not (finished / "submission").exists()
    assert "survey.csv" not in run(finished, "git", "ls-files")
    assert "report.html" not in run(finished, "git", "status", "--porcelain")
    assert "Our survey." in (finished / "model/README.md").read_text("utf-8")
    page = (finished / "report.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "&lt;b&gt;rare" in page
    assert not [part for part in ("<script", "<b>", "://", "PAI") if part in page]


def test_a_newer_file_reruns_only_what_depends_on_it(workspace, sheet, tmp_path):
    table = pd.read_csv(sheet, sep=";").assign(**{"Any notes?": "changed"})
    table.assign(Joy=9).to_csv(tmp_path / "bad.csv", index=False)
    assert "line 2, column joy" in run(
        workspace, "emovote", "update-data", "../bad.csv", succeeds=False
    )
    assert [path.name for path in workspace.glob("data/sources/own/*")] == ["survey.csv"]

    table.to_parquet(tmp_path / "newer.parquet")
    run(workspace, "emovote", "update-data", "../newer.parquet")
    assert repro(workspace) == {"check", "fetch", "split", "export", "report"}
    table[20:].to_parquet(tmp_path / "newer.parquet")
    run(workspace, "emovote", "update-data", "../newer.parquet")
    assert members_in(repro(workspace, "train_lexical")) == {"ngrams"}


def test_a_model_holds_no_training_text_and_no_pickle(model):
    files = [path for path in model.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".md", ".safetensors"}
    assert not [path for path in files if b"alert" in path.read_bytes()]


def test_python_gets_a_frame_that_lines_up_with_its_texts(model):
    loaded = emovote.load(model)
    texts = pd.Series(["sun sun sun", None, "rain rain", " "], index=list("wxyz"))
    labels = loaded.predict(texts)
    assert (list(labels.index), list(labels.columns)) == (list("wxyz"), LABELS)
    assert labels.loc[["w", "y"], ["fear", "joy", "never"]].to_numpy().tolist() == [
        [0, 1, 0],
        [1, 0, 0],
    ]
    assert labels.loc[["x", "z"]].isna().all(axis=None)
    graded = loaded.predict("sun sun sun", language="Klingon", track="b", scores=True)
    assert graded["joy"][0] > 1
    assert graded["joy_score"][0] > graded["fear_score"][0]
    assert list(loaded.predict([]).columns) == LABELS
    with pytest.raises(emovote.EmovoteError, match="1 texts, but 2 languages"):
        loaded.predict(["a"], language=["x", "y"])


ROWS = [
    ["007", '=HYPERLINK("x") sun sun', " a "],
    ["8", 'rain, "rain"\r\nrain\rrain', "<r>x</r>"],
    ["9", "", "é😀"],
]


def read_back(path):
    if path.suffix == ".xlsx":
        book = CalamineWorkbook.from_path(path)
        return book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    if path.suffix in (".csv", ".tsv"):
        table = pd.read_csv(
            path, sep="," if path.suffix == ".csv" else "\t", dtype=str, na_filter=False
        )
        return [list(table), *table.to_numpy().tolist()]
    records = (
        pq.read_table(path).to_pylist()
        if path.suffix == ".parquet"
        else list(map(json.loads, path.read_text("utf-8").splitlines()))
    )
    return [list(records[0]), *(["" if v is None else v for v in r.values()] for r in records)]


@pytest.mark.parametrize("ending", writing.OUTPUT_FORMATS)
def test_every_format_keeps_the_rows_and_reads_back(model, ending, capsys):
    write_rows(model.parent / "in.csv", [["Id", "Comment", "Other"], *ROWS])
    predict("in.csv", "-o", f"once.{ending}", "--verbatim")
    assert "Labelled 2 of 3 rows. Empty texts, left blank: 1." in capsys.readouterr().err
    predict(f"once.{ending}", "-o", f"twice.{ending}", "--prefix", "again ", "--verbatim")
    header, *rows = read_back(Path(f"twice.{ending}"))
    assert header == ["Id", "Comment", "Other", *LABELS, *(f"again {name}" for name in LABELS)]
    assert [row[:3] for row in rows] == ROWS
    assert [row[3:7] for row in rows] == [row[7:] for row in rows]
    assert [str(row[5])[:1] for row in rows] == ["1", "0", ""]
    assert not list(model.parent.glob("*.partial"))


@pytest.mark.parametrize(
    ("content", "first_cells"),
    [
        (",type,text\n0,image,look\n1,text,sun\n2,text,rain\n", ["", "0", "1", "2"]),
        (
            "comment\nsun\nCall, text, email\n\nrain\n\n",
            ["comment", "sun", "Call, text, email", "", "rain"],
        ),
        ("Title\nid,text\n1,a\n\n,\n2,b\n,\n", ["id", "1", "", "2"]),
        ('id\ttext\n1\t"sun\n2\t6"\n3\train\t\n', ["id", "1", "2", "3"]),
    ],
)
def test_no_row_is_lost_or_taken_for_the_header(model, content, first_cells):
    Path("in.csv").write_text(content)
    predict("in.csv", "-o", "out.csv")
    assert [row[0] for row in read_rows(Path("out.csv"))] == first_cells


def test_a_workbooks_numbers_and_dates_keep_their_type(model):
    cells = ["sun", 3, 0.5, True, datetime.date(2024, 2, 1)]
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "dd.mm.yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "count", "share", "seen", "day"])
        sheet.write_row(1, 0, cells)
    for name in ("out.xlsx", "out.parquet"):
        predict("in.xlsx", "-o", name)
        assert read_back(Path(name))[1][:5] == cells


@pytest.mark.parametrize(
    ("piped", "start"),
    [
        ("sun, sun\n\nrain\n", 'text,<b>rare</b>,fear,joy,never\n"sun, sun",0,0,1,0\n,,,,\nrain,'),
        ("id;text\n1;sun sun\n", "id;text;<b>rare</b>;fear;joy;never\n1;sun sun;0;0;1;0\n"),
        ("sun\nLike, comment, share\n", "text,<b>rare</b>,fear,joy,never\nsun,"),
        ("Like, comment, share\n", 'text,<b>rare</b>,fear,joy,never\n"Like, comment, share",'),
        ("id, text\n1, sun\n2, rain\n", "id,text,<b>rare</b>,fear,joy,never\n1,sun,"),
        ('{"text": "sun sun"}\n', '{"text": "sun sun", "<b>rare</b>": 0, "fear": 0, "joy": 1,'),
    ],
)
def test_standard_input_is_lines_or_a_table(model, piped, start):
    command = ["emovote", "predict", "--model", model]
    assert subprocess.run(command, input=piped, capture_output=True, text=True).stdout.startswith(
        start
    )


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ([["text", "JOY"], ["a", 1]], ["-o", "out.csv"], "already has a column 'joy'.*--prefix"),
        ([["text"], ["a"]], ["-o", "./in.csv"], "is the input"),
        ([["text"], ["a"]], ["-o", "link.csv"], "is the input"),
        ([["text"], ["a"]], ["-o", "out.pdf"], "ends in one of .csv"),
        ([["text"], *[["a"]] * 5], ["-o", "out.xlsx"], "a sheet holds 4 rows"),
        ([["text"], ["a"], ["a" * 40_000]], ["-o", "out.xlsx"], "row 3 has a cell of over 32,767"),
        ([["text", "n", "n"], ["a", 1, 2]], ["-o", "out.jsonl"], "two columns have the same name"),
        ([["id", "text"], [1, "a"], [2, "b", "c"]], ["-o", "out.csv"], "line 3: 3 cells"),
        (
            [["a first text"], ["a second"]],
            ["-o", "out.csv"],
            "no column named text.*--format lines",
        ),
    ],
)
def test_what_can_fail_does_so_before_any_labelling(model, monkeypatch, rows, arguments, message):
    write_rows(Path("in.csv").absolute(), rows)
    Path("link.csv").symlink_to("in.csv")
    monkeypatch.setattr(writing, "EXCEL_ROWS", 5)
    monkeypatch.delattr("emovote.model.loaded.Model.label")
    with pytest.raises(SystemExit, match=message):
        predict("in.csv", *arguments)
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "link.csv", "moved"]


def test_a_killed_run_leaves_no_output_and_resumes_unless_the_input_changed(model, capsys):
    rows = [["text"], *([f"{'sun' if n % 3 else 'rain'} {n} " * 3] for n in range(30_000))]
    write_rows(model.parent / "in.csv", rows)
    with subprocess.Popen(
        ["emovote", "predict", "--model", model, "in.csv", "-o", "out.csv"]
    ) as job:
        while not list(model.parent.glob(".out.csv.partial/*/1.safetensors")):
            assert job.poll() is None
            time.sleep(0.002)
        job.send_signal(signal.SIGKILL)
    assert not Path("out.csv").exists()
    shutil.copytree(".out.csv.partial", ".other.csv.partial")
    predict("in.csv", "-o", "out.csv")
    assert "Resuming after" in capsys.readouterr().err
    labelled = pd.read_csv("out.csv")
    assert labelled["joy"].tolist() == emovote.load(model).predict(labelled["text"])["joy"].tolist()

    write_rows(model.parent / "in.csv", [rows[0], *rows[2:9]])
    predict("in.csv", "-o", "other.csv")
    assert read_rows(Path("other.csv"))[1:] == read_rows(Path("out.csv"))[2:9]


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: edit_json(m / "model.json", format=3), "has format 3.*Upgrade"),
        (lambda m: edit_json(m / "model.json", members={"../x": {"kind": "lexical"}}), "damaged"),
        (lambda m: edit_json(m / "model.json", members={"ngrams": {"kind": "ridge"}}), "no kind"),
        (lambda m: (m / "members/link").symlink_to(m.parent), "link to outside"),
        (lambda m: (m / "votes/a.safetensors").write_bytes(b"cut"), "damaged"),
        (lambda m: (m / "model.json").unlink(), "no exported model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_spoilt_model_is_refused(model, spoil, message):
    spoil(model)
    with pytest.raises(emovote.EmovoteError, match=message):
        emovote.load(model)
