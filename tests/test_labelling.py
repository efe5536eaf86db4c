"""`emovote predict` loses nothing of a user's file, and exposes none of it."""

import datetime
import json
import os
import re
import shutil
import stat
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from helpers import FORMAT_1, STORED, read_rows

import emovote
from emovote.cli import main
from emovote.model.loaded import Model

KNOWN = pd.read_csv(STORED / "model-1.csv")[:6]
LABELS = list(KNOWN.columns[1:6])
TEXTS, WANTED = KNOWN["text"].tolist(), KNOWN[LABELS].to_numpy().tolist()


@pytest.fixture(scope="module")
def model():
    return emovote.load(FORMAT_1)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("emovote.labelling.files.Model", lambda *_: model)  # loaded once
    monkeypatch.setattr("emovote.labelling.job.CHUNK_TEXTS", 2)


def predict(*arguments):
    main(["predict", "--model", str(FORMAT_1), "--track", "b", *arguments])


def save(texts, name="in.csv"):
    pd.DataFrame({"text": texts}).to_csv(name, index=False)


def labelled(name="out.csv"):
    table = pd.read_csv(name)
    return table["text"].tolist(), table[LABELS].to_numpy().tolist()


def before_second_chunk(monkeypatch, action):
    label, calls = Model.label, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 2:
            action()
        return label(*arguments)

    monkeypatch.setattr(Model, "label", interrupted)


def by_rename():
    save(TEXTS[::-1], "new.csv")
    Path("new.csv").replace("in.csv")


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "change",
    [lambda: save(TEXTS[::-1]), lambda: save(["more", *TEXTS]), by_rename, Path("in.csv").unlink],
)
def test_an_input_that_is_saved_meanwhile_is_labelled_as_it_was(monkeypatch, change):
    save(TEXTS)
    before_second_chunk(monkeypatch, change)
    predict("in.csv", "-o", "out.csv")
    assert labelled() == (TEXTS, WANTED)


def test_an_input_that_is_saved_while_it_is_copied_stops_the_run(monkeypatch):
    save(TEXTS)
    copy = shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: (copy(*paths), save(TEXTS * 2)))
    with pytest.raises(SystemExit, match="changed while it was read"):
        predict("in.csv", "-o", "out.csv")
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_stopped_run_is_private_and_resumes_only_on_the_same_input(monkeypatch, capsys, step):
    save(TEXTS)
    saved = Path("in.csv").stat()
    before_second_chunk(monkeypatch, interrupt)
    with pytest.raises(SystemExit):
        predict("in.csv", "-o", "out.csv")
    assert stat.S_IMODE(Path(".out.csv.partial").stat().st_mode) == 0o700
    save(TEXTS[::step])
    os.utime("in.csv", ns=(saved.st_atime_ns, saved.st_mtime_ns))
    predict("in.csv", "-o", "out.csv")
    assert ("Resuming" in capsys.readouterr().err) == (step == 1)
    assert labelled() == (TEXTS[::step], WANTED[::step])


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("name", ["kept/out.csv", "link.csv"])
def test_a_replaced_output_keeps_its_permissions_and_links(name, mode):
    save(TEXTS)
    real = Path("kept/out.csv")
    real.parent.mkdir()
    real.touch()
    real.chmod(mode)
    os.utime(real, (0, 0))
    Path("link.csv").symlink_to(real)
    predict("in.csv", "-o", name)
    assert (stat.S_IMODE(real.stat().st_mode), Path("link.csv").is_symlink()) == (mode, True)
    assert real.stat().st_mtime > 0
    assert labelled(real) == (TEXTS, WANTED)


def test_a_work_folder_that_is_a_link_or_another_users_is_refused(monkeypatch):
    Path(".a.csv.partial").symlink_to(".")
    with pytest.raises(SystemExit, match="is a link or another user's"):
        predict("--text", "a", "-o", "a.csv")
    Path(".b.csv.partial").mkdir()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(SystemExit, match="is a link or another user's"):
        predict("--text", "a", "-o", "b.csv")


def test_an_output_that_links_to_no_regular_file_is_refused():
    os.mkfifo("pipe")
    Path("out.csv").symlink_to("pipe")
    with pytest.raises(SystemExit, match="should be a file"):
        predict("--text", "a", "-o", "out.csv")


@pytest.mark.parametrize("output", ["", "out.csv", "out.tsv"])
def test_formulas_stay_text_unless_verbatim(capsys, output):
    Path("in.csv").write_text("text,=B1\n=1+1,-5\n@anna hi,+SUM(A1)\n")

    def cells(*options):
        predict("in.csv", *(["-o", output] if output else []), *options)
        printed = capsys.readouterr()
        lines = (Path(output).read_text() if output else printed.out).splitlines()
        return [cell for line in lines for cell in re.split("[,\t]", line)[:2]], printed.err

    found, said = cells()
    assert found == ["text", "'=B1", "'=1+1", "-5", "@anna hi", "'+SUM(A1)"]
    assert "start with ': 3." in said
    found, said = cells("--verbatim")
    assert found == ["text", "=B1", "=1+1", "-5", "@anna hi", "+SUM(A1)"]
    assert "start with" not in said


def test_extra_header_rows_are_kept_and_not_labelled(capsys):
    Path("in.csv").write_text("StartDate,Q1\nStart Date,How was it?\nMay,fine\nJune,awful\n")
    for name in ("out.csv", "out.jsonl"):
        predict("in.csv", "--text-column", "Q1", "-o", name)
    assert "Labelled 2 of 2 rows" in capsys.readouterr().err
    assert read_rows(Path("out.csv"))[1] == ["Start Date", "How was it?", *[""] * 5]
    assert pd.read_json("out.jsonl", lines=True)["Q1"].tolist() == ["fine", "awful"]


def test_a_given_encoding_is_used(capsys):
    Path("in.txt").write_bytes("5 €\n".encode("iso8859-15"))
    predict("in.txt", "--encoding", "latin9")
    assert "5 €," in capsys.readouterr().out


def test_json_under_another_name_is_told_and_a_list_is_no_text():
    Path("in.txt").write_text(json.dumps({"text": TEXTS}, indent=1))
    predict("in.txt", "-o", "out.csv")
    assert labelled() == (TEXTS, WANTED)
    Path("in.json").write_text(json.dumps({"text": TEXTS, "source": "forum"}))
    with pytest.raises(SystemExit, match="line 1: the text is a list"):
        predict("in.json")


def test_big_numbers_keep_every_digit():
    row = {"text": "a", "id": 2**60 + 1, "huge": 10**400, "far": 1e300, "\ud83d": 1}
    Path("in.jsonl").write_text(json.dumps(row))
    name = os.fsdecode(b"caf\xe9.parquet")
    predict("in.jsonl", "-o", name)
    predict(name, "-o", "out.xlsx", "--prefix", "again ")
    with Path(name).open("rb") as file:
        stored = pq.read_table(file).to_pylist()[0]
    assert [stored[key] for key in ("id", "huge", "far")] == [2**60 + 1, str(10**400), 1e300]
    predict("in.jsonl", "-o", "out.xlsx")
    cells = list(openpyxl.load_workbook("out.xlsx").active.values)[1]
    assert cells[1:4] == (str(2**60 + 1), str(10**400), 1e300)


def test_a_duration_stays_one():
    took = datetime.timedelta(hours=30)
    pd.DataFrame({"text": ["a"], "took": [took]}).to_parquet("in.parquet")
    predict("in.parquet", "-o", "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == took


def save_workbook(as_table=False):
    """The table is B3:F10 of the second sheet, and its row 6 is empty."""
    header = ["text", "zip", "took", "page", "sum"]
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet("About").write("A1", 2)
        sheet = book.add_worksheet("Q&A")
        sheet.merge_range("B1:D1", "Survey", book.add_format({"bold": True}))
        if as_table:
            sheet.add_table("B3:F10", {"columns": [{"header": name} for name in header]})
        else:
            sheet.write_row("B3", header)
            sheet.autofilter("B3:F10")
        for row, text in zip((4, 5, 7, 8, 9, 10), TEXTS, strict=True):
            sheet.write(f"B{row}", text)
            sheet.write(f"C{row}", 501, book.add_format({"num_format": "00000"}))
            sheet.write(f"D{row}", 1.25, book.add_format({"num_format": "[h]:mm:ss"}))
            sheet.write_url(f"E{row}", "https://example.org/", string="page")
            sheet.write_formula(f"F{row}", f"=C{row}*About!A1", value=1002)
        sheet.write_comment("B4", "Check this")
        sheet.write_row("G5", [None] * 9, book.add_format({"bg_color": "yellow"}))


def rewrite_part(name, change):
    with zipfile.ZipFile("in.xlsx") as book:
        parts = {own: book.read(own) for own in book.namelist()}
    with zipfile.ZipFile("in.xlsx", "w") as book:
        for own, content in (parts | {name: change(parts.get(name, b""))}).items():
            book.writestr(own, content)


def added_cells(first_column=7):
    sheet = openpyxl.load_workbook("out.xlsx")["Q&A"]
    rows = sheet.iter_rows(3, 10, first_column, first_column + 4, values_only=True)
    return list(map(list, rows))


ADDED = [LABELS, *WANTED[:2], [None] * 5, *WANTED[2:]]


@pytest.mark.parametrize("as_table", [False, True])
def test_a_workbook_is_kept_whole_and_its_filter_takes_in_the_labels(monkeypatch, as_table):
    monkeypatch.setattr("emovote.data.formats.xlsx.BLOCK_BYTES", 100)
    save_workbook(as_table)
    predict("in.xlsx", "-o", "out.xlsx")
    assert added_cells() == ADDED
    for data_only in (False, True):
        old, new = (openpyxl.load_workbook(n, data_only=data_only) for n in ("in.xlsx", "out.xlsx"))
        for cell in (cell for sheet in old for row in sheet["A1:F10"] for cell in row):
            copy = new[cell.parent.title][cell.coordinate]
            for part in ("value", "number_format", "hyperlink", "comment"):
                assert getattr(copy, part) == getattr(cell, part)
    sheet = new["Q&A"]
    assert (sheet["F4"].value, sheet["O5"].fill.fgColor.rgb) == (1002, "FFFFFF00")
    assert (sheet.tables["Table1"] if as_table else sheet.auto_filter).ref == "B3:K10"
    if as_table:
        assert sheet.tables["Table1"].column_names[5:] == LABELS


@pytest.mark.parametrize(
    ("change", "first_column"),
    [
        (lambda xml: re.sub(rb"(</?)(?=\w)", rb"\1x:", xml).replace(b"xmlns=", b"xmlns:x="), 7),
        (lambda xml: re.sub(rb"(<(?:c|row) |</row>)", rb"\n  \1", xml), 7),
        (lambda xml: re.sub(rb' r="[C-F]([3-9]|10)"', b"", xml), 7),
        (lambda xml: re.sub(rb'<c r="G5"[^>]*>', b'<c r="G5"><f>1+1</f></c>', xml), 8),
    ],
    ids=["prefixes", "indented", "unnumbered cells", "uncalculated formula"],
)
def test_a_sheet_as_other_programs_write_it(change, first_column):
    save_workbook()
    rewrite_part("xl/worksheets/sheet2.xml", change)
    predict("in.xlsx", "-o", "out.xlsx")
    assert added_cells(first_column) == ADDED


def test_the_column_that_a_model_trained_on_is_found_in_any_case(monkeypatch, model):
    manifest = model.manifest.model_copy(update={"text_column": "Open Answer"})
    monkeypatch.setattr("emovote.labelling.files.read_manifest", lambda _: manifest)
    pd.DataFrame({"comment": "none", "Open Answer": TEXTS}).to_csv("in.csv", index=False)
    predict("in.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv")[LABELS].to_numpy().tolist() == WANTED


def test_macros_are_left_out_of_an_xlsx():
    Path("macros.bin").write_bytes(b"code")
    with xlsxwriter.Workbook("in.xlsm") as book:
        book.add_vba_project("macros.bin")
        book.add_worksheet().write_column("A1", ["text", *TEXTS])
    predict("in.xlsm", "-o", "out.xlsx")
    with zipfile.ZipFile("out.xlsx") as book:
        content = b"".join(name.encode() + book.read(name) for name in book.namelist())
    assert not re.search(rb"vbaProject\.bin|macroEnabled", content)
    assert pd.read_excel("out.xlsx", engine="openpyxl")[LABELS].to_numpy().tolist() == WANTED


def test_another_kind_of_workbook_gives_its_values_and_says_so(capsys):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    day = '<table:table-cell office:value-type="date" office:date-value="2024-02-01"/>'
    rows = [text.format("text") + text.format("day"), text.format("glad") + day]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("in.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="A">{table}</table:table>')
    predict("in.ods", "-o", "out.xlsx")
    assert "Only its values are read" in capsys.readouterr().err
    cells = list(openpyxl.load_workbook("out.xlsx").active.values)[1]
    assert cells[:2] == ("glad", datetime.datetime(2024, 2, 1))
