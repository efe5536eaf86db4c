"""A user's own table: what `init` makes of it, however it was saved."""

import random

import datasets
import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from helpers import SAMPLE, read_rows

from emovote.data.own.copying import copy_data
from emovote.data.own.guess import Hints, guess_table
from emovote.data.own.layout import TableSettings
from emovote.data.own.reading import read_table
from emovote.data.source import DataSettings
from emovote.data.split import SplitSettings, make_splits
from emovote.runtime.errors import EmovoteError

LABELS = ["fear", "joy", "so so"]
TEXTS = [row[1] for row in read_rows(SAMPLE / "track_a/train/deu.csv")[1:]]
TEXTS = [text.encode("cp1252", "ignore").decode("cp1252").strip() for text in TEXTS]
TEXTS[:3] = ['=1+1, "größer"; NA', "NA", "007"]
CLEAN = pd.DataFrame({"text": TEXTS, "fear": np.arange(100) % 2, "joy": np.arange(100) % 3 // 2})
CLEAN["so so"] = (np.arange(100) < 2) * 1
GERMAN = CLEAN.rename(columns={"text": "Antwort"})
NAMES = [[name for name in LABELS if row[name]] for row in CLEAN.to_dict("records")]


def understand(given, tmp_path, **hints):
    folder = tmp_path / f"copy{random.random()}"
    copy_data(str(given), folder, SAMPLE)
    table = guess_table(folder, Hints(**hints))
    tracks = ["a", "b"] if table.intensities else ["a"]
    data = DataSettings(source="own", languages=None, tracks=tracks, table=table)
    return table, make_splits(folder, SplitSettings(folds=5, cross_validate_below=0), data)


def saved(tmp_path, table, name="data.csv"):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    table.to_csv(tmp_path / name, index=False)
    return tmp_path / name


def spelt(yes, no):
    return CLEAN.assign(**{name: np.where(CLEAN[name], yes, no) for name in LABELS})


def as_csv(table=CLEAN, before="", encoding="utf-8", **options):
    content = before + table.to_csv(**{"index": False} | options)
    return lambda path: path.write_bytes(content.encode(encoding))


def as_workbook(table, *other_sheets):
    def write(path):
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
            book.add_worksheet("About").write(0, 0, "Labelled in March")
            for name in ("Data", *other_sheets):
                sheet = book.add_worksheet(name)
                sheet.write(0, 0, "Comments")
                for row, cells in enumerate([list(table), *table.astype(object).to_numpy()]):
                    sheet.write_row(2 + row + row // 50, 1, cells)

    return write


def as_sheets(**tables):
    def write(path):
        with pd.ExcelWriter(
            path, engine_kwargs={"options": {"strings_to_formulas": False}}
        ) as book:
            for name, table in tables.items():
                table.to_excel(book, sheet_name=name, index=False)

    return write


def named(cells, column="Emotion"):
    return pd.DataFrame({"text": TEXTS, column: cells})


def as_dataset(path):
    features = {"text": datasets.Value("string"), "labels": [datasets.ClassLabel(names=LABELS)]}
    numbers = [[LABELS.index(name) for name in own] for own in NAMES]
    rows = datasets.Dataset.from_dict(
        {"text": TEXTS, "labels": numbers}, datasets.Features(features)
    )
    rows.save_to_disk(path)


LINES = "\n".join("\t".join(map(str, row)) for row in [list(CLEAN), *CLEAN.to_numpy()])
VARIANTS = {
    "semicolons.csv": as_csv(sep=";", before="sep=;\n", encoding="cp1252"),
    "unicode.txt": as_csv(sep="\t", encoding="utf-16"),
    "unquoted.tsv": lambda path: path.write_text(LINES, "utf-8"),
    "title.csv": as_csv(before="Survey, March\nComments\n\n", lineterminator="\r\n\r\n"),
    "header.CSV": as_csv(
        CLEAN.rename(columns=lambda name: f" {name.upper()} "), encoding="utf-8-sig"
    ),
    "other name.csv": as_csv(CLEAN.rename(columns={"text": "Beitrag"}), before="Umfrage\n"),
    "row numbers.csv": as_csv(index=True),
    "floats.csv": as_csv(spelt(1.0, 0.0), sep=";", decimal=","),
    "booleans.csv": as_csv(spelt("TRUE", "FALSE")),
    "words.csv": as_csv(spelt("Yes", "no")),
    "ticks.csv": as_csv(spelt("x", "").assign(notes="", todo="")),
    "extras.csv": as_csv(
        CLEAN.assign(comment=["check"] + [""] * 99, stars=np.arange(100) % 5 + 1, kind="tweet")
    ),
    "index and kinds.csv": as_csv(
        CLEAN.rename(columns={"text": "Antwort"})
        .assign(type=["image", "text"] * 50, annotator=1)[["type", "Antwort", "annotator", *LABELS]]
        .set_axis(range(7, 107)),
        index=True,
    ),
    "survey.csv": as_csv(
        CLEAN.assign(**{name: np.where(CLEAN[name], name.title(), "") for name in LABELS}).rename(
            columns={"text": "How did you feel about your last visit to us?"}
        )
    ),
    "sets.csv": as_csv(named([str(tuple(own)) for own in NAMES])),
    "hashes.csv": as_csv(
        named(["#".join(own) or "-" for own in NAMES], "sentiment").assign(annotator=1)
    ),
    "summary.csv": as_csv(
        CLEAN.assign(
            emotions=[("/", "+", " & ")[n // 6 % 3].join(own) for n, own in enumerate(NAMES)]
        ).replace({"emotions": {"fear": "", "joy": ""}})
    ),
    "last commas.csv": as_csv(named([", and ".join(own) or "-" for own in NAMES])),
    "both.csv": as_csv(CLEAN.assign(emotions=list(map(str, NAMES)))),
    "names.csv": as_csv(named([", ".join(own).title() or "none" for own in NAMES]).assign(seen=0)),
    "full stops.csv": as_csv(
        named([(", ".join(own) or "none") + "." * (n % 5 == 0) for n, own in enumerate(NAMES)])
    ),
    "other commas.csv": as_csv(
        named(["\uff0c、\u060c\u061b፣"[n % 5].join(own) or "-" for n, own in enumerate(NAMES)])
    ),
    "wide letters.csv": as_csv(
        named([",".join(own).replace("j", "\uff2a", n % 2) or "-" for n, own in enumerate(NAMES)])
    ),
    "joined.csv": as_csv(
        named([("/", " + ", "&", " and ")[n // 6 % 4].join(o) or "-" for n, o in enumerate(NAMES)])
    ),
    "python lists.csv": as_csv(named(list(map(str, NAMES)), "tags")),
    "numpy lists.csv": as_csv(named([str(np.array(own)) for own in NAMES], "stimmung")),
    "sheets.xlsx": as_workbook(spelt(True, False)),
    "legend.xlsx": as_sheets(
        Legend=pd.DataFrame({"label": LABELS, "comment": "what it means"}),
        Data=CLEAN,
        Totals=CLEAN[LABELS].agg(["sum"]),
    ),
    "genders.csv": as_csv(CLEAN.assign(gender=["F", "F", "F", "M"] * 25)),
    "ticks.xlsx": as_workbook(spelt(1, None)),
    "columns.jsonl": lambda path: CLEAN.to_json(path, orient="records", lines=True),
    "lists.json": lambda path: named(NAMES).to_json(path, orient="records", indent=2),
    "columns.parquet": lambda path: spelt(True, False).set_axis(range(200, 0, -2)).to_parquet(path),
    "dataset": as_dataset,
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return understand(saved(folder, CLEAN), folder)[1]


def test_the_clean_table_is_read_as_written(clean):
    rows = pd.concat([clean.train, clean.dev, clean.test_labels]).set_index("text").loc[TEXTS]
    np.testing.assert_array_equal(rows[[f"presence_{name}" for name in LABELS]], CLEAN[LABELS])
    assert clean.emotions == {"a": {"und": LABELS}}
    assert 55 < len(clean.train) < 85


@pytest.mark.parametrize("name", VARIANTS)
def test_a_table_as_people_save_it_gives_the_same_splits(clean, tmp_path, name):
    VARIANTS[name](tmp_path / name)
    _, splits = understand(tmp_path / name, tmp_path)
    for part in ("train", "dev", "test_labels"):
        pd.testing.assert_frame_equal(getattr(splits, part), getattr(clean, part))


def test_rows_keep_their_split_and_id_as_the_table_grows(clean, tmp_path):
    more = CLEAN.assign(text=[f"new text {n}" for n in range(100)])
    _, grown = understand(saved(tmp_path, pd.concat([more, CLEAN[::-1]])), tmp_path)
    for part in ("train", "dev", "test"):
        before, after = (getattr(own, part).set_index("text")["id"] for own in (clean, grown))
        assert after[before.index].tolist() == before.tolist()


def test_intensities_give_both_tracks_and_a_blank_is_unknown(tmp_path):
    joy = [None, 3, *(np.arange(98) % 4)]
    table, splits = understand(
        saved(tmp_path, CLEAN.assign(joy=joy, never=0)), tmp_path, labels=(*LABELS, "never")
    )
    assert (table.intensities, table.labels) == (True, [*LABELS, "never"])
    rows = pd.concat([splits.train, splits.dev, splits.test_labels]).groupby("text").first()
    found = rows.loc[TEXTS[:2], ["presence_joy", "intensity_joy", "presence_fear"]]
    np.testing.assert_array_equal(found, [[np.nan, np.nan, 0], [1, 3, 1]])


def test_class_numbers_are_names_and_not_intensities(tmp_path):
    table, _ = understand(saved(tmp_path, named(np.arange(100) % 4, "label")), tmp_path)
    assert (table.label_names, table.labels, table.intensities) == ("label", list("0123"), False)


@pytest.mark.parametrize(
    ("cells", "names"),
    [(["[0 10]", "[2]"], ["0", "10", "2"]), (["2,0", "1,0"], ["1", "2"]), ([-1, 1], ["-1", "1"])],
)
def test_class_numbers_as_tools_print_them(tmp_path, cells, names):
    assert understand(saved(tmp_path, named(cells * 50, "label")), tmp_path)[0].labels == names


def test_given_splits_are_kept_and_only_missing_ones_are_made(tmp_path):
    saved(tmp_path, CLEAN[:80], "files/emotions_train.csv")
    CLEAN[80:][["text"]].to_json(tmp_path / "files/test.jsonl", orient="records", lines=True)
    saved(tmp_path, CLEAN, "files/backup.csv")
    column = CLEAN.assign(Split=["Train"] * 80 + ["test"] * 20)
    for given in (tmp_path / "files", saved(tmp_path, column)):
        _, splits = understand(given, tmp_path)
        assert splits.test["text"].tolist() == TEXTS[80:]
        assert (len(splits.train) + len(splits.dev), len(splits.dev) >= 5) == (80, True)


@pytest.mark.parametrize("table", [spelt("x", ""), named(["joy, fear", "joy"] * 50)])
def test_test_rows_that_were_left_empty_are_not_scored_as_noes(tmp_path, table):
    table = table.assign(split=["test"] * 20 + ["train"] * 80)
    table.iloc[:20, 1:-1] = ""
    _, splits = understand(saved(tmp_path, table), tmp_path)
    assert splits.test["text"].tolist() == TEXTS[:20]
    assert splits.test_labels["presence_joy"].isna().all()


def test_a_name_whose_parts_are_not_all_labels_is_one_label(tmp_path):
    names = ["anger/annoyance", "fear", "fear and awe", "joy (pride, relief)", "ความจำ"]
    assert understand(saved(tmp_path, named(names * 20)), tmp_path)[0].labels == names


def test_an_ignored_label_leaves_the_one_that_it_is_joined_to(tmp_path):
    saved(tmp_path, named(["joy", "joy/other", "other", "N/A."] * 25))
    table = TableSettings(text="text", label_names="emotion", labels=["joy"], ignored=["other"])
    np.testing.assert_array_equal(read_table(tmp_path, table)[1]["joy"][:4], [1, 1, 0, np.nan])


def test_joined_names_are_told_by_the_labels_of_all_files(tmp_path):
    saved(tmp_path, named(["joy", "fear"] * 50)[:80], "given/train.csv")
    saved(tmp_path, named("joy/fear")[80:], "given/test.csv")
    table, splits = understand(tmp_path / "given", tmp_path)
    assert table.labels == ["fear", "joy"]
    assert (splits.test_labels[["presence_fear", "presence_joy"]] == 1).all(axis=None)


def test_texts_after_the_last_named_label_are_unknown(tmp_path):
    _, splits = understand(saved(tmp_path, named(["joy, fear", "joy"] * 40 + [""] * 20)), tmp_path)
    assert set(splits.train["text"]) <= set(TEXTS[:80])


def test_a_saved_dataset_keeps_its_splits_and_class_names(tmp_path):
    features = {
        "sentence": datasets.Value("string"),
        "label": datasets.ClassLabel(names=["a, b", "c"]),
    }
    parts = {"train": (TEXTS[:60], [0, 1] * 30), "validation": (TEXTS[60:80], [1] * 20)}
    parts["test"] = TEXTS[80:], [-1] * 20
    datasets.DatasetDict(
        {
            name: datasets.Dataset.from_dict(
                dict(zip(features, part, strict=True)), datasets.Features(features)
            )
            for name, part in parts.items()
        }
    ).save_to_disk(tmp_path / "saved")
    table, splits = understand(tmp_path / "saved", tmp_path)
    assert (table.labels, splits.dev["presence_c"].tolist()) == (["a, b", "c"], [1] * 20)
    assert splits.test_labels["presence_c"].isna().all()


def test_a_language_with_few_rows_joins_the_largest(tmp_path):
    other = CLEAN.assign(text=[f"texto {n}" for n in range(100)], Lang="pt_BR")
    rows = pd.concat([CLEAN.assign(Lang=["fr"] * 3 + [" DE"] * 97), other])
    _, splits = understand(saved(tmp_path, rows.assign(ID=range(200))), tmp_path)
    assert set(splits.emotions["a"]) == {"deu", "ptbr"}
    ids = pd.concat([splits.train, splits.dev, splits.test])["id"]
    assert sorted(map(int, ids)) == list(range(200))


def with_cell(column, row, value):
    table = CLEAN.astype(object)
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        (
            "a.csv",
            as_csv(with_cell("joy", 5, "maybe")),
            "a.csv, line 7, column joy: 'maybe' is not",
        ),
        (
            "a.csv",
            as_csv(with_cell("joy", 5, 7)),
            "line 7, column joy: '7' is not 0 or 1.*--labels",
        ),
        ("a.xlsx", as_workbook(with_cell("joy", 5, 0.5)), "a.xlsx, row 9, column joy: '0.5'"),
        (
            "a.csv",
            as_csv(spelt("1", "").assign(fear=CLEAN["fear"])),
            "line 2, column joy: .*blanks",
        ),
        ("a.xlsx", as_workbook(CLEAN, "Copy"), "a table in each of Data, Copy.*--sheet"),
        ("a.xlsx", as_sheets(March=CLEAN, April=CLEAN[:9]), "in each of March, April"),
        ("a.xlsx", as_sheets(March=GERMAN, April=GERMAN[:9]), "in each of March, April"),
        (
            "a.xlsx",
            as_sheets(March=CLEAN, April=CLEAN[:9].rename(columns={"text": "Sentence"})),
            "in each of March, April",
        ),
        ("a.xlsx", as_sheets(Data=CLEAN[:9], Codes=CLEAN[LABELS]), "in each of Data, Codes"),
        (
            "a.csv",
            as_csv(named([", ".join(own) for own in NAMES])),
            "line 6, column emotion: a blank could mean",
        ),
        ("a.csv", as_csv(CLEAN[5:], header=False), "seems to have no header"),
        (
            "a.csv",
            as_csv(named(["good", "bad"] * 50, "mood").assign(category=["toys", "books"] * 50)),
            "Name them with --labels",
        ),
        ("a.csv", as_csv(CLEAN[["text"]]), "not clear which columns hold the labels"),
        ("a.csv", as_csv(CLEAN[:12]), "labelled texts for (train|dev), but needs"),
        ("a.csv", as_csv(CLEAN.rename(columns={"joy": "=joy"})), "reads as a formula"),
        (
            "a.csv",
            as_csv(named([";".join(f"n{i}-{j}" for j in range(6)) for i in range(100)])),
            "600 labels",
        ),
        (
            "a.jsonl",
            lambda p: with_cell("text", 4, "a" * 100_001).to_json(p, orient="records", lines=True),
            "line 5: the text has over 100,000",
        ),
        (
            "a.jsonl",
            lambda path: path.write_text('{"text": "a"}\n{"text": \n'),
            "line 2: .*not valid JSON",
        ),
        (
            "a.csv",
            as_csv(named(["good", "bad"] * 50, "mood").assign(member=[0, 0, 0, 1] * 25)),
            "not clear",
        ),
        (
            "a.csv",
            as_csv(named(["[0, 1, 0]"] * 100)),
            "line 2, column emotion: .* no list of label",
        ),
        (
            "a.csv",
            lambda path: path.write_bytes(CLEAN.to_csv().encode() + b"1,\xfc,0,0,0"),
            "broken character",
        ),
        (
            "a.tsv",
            lambda path: path.write_text('id\ttext\tjoy\n1\t"a\n2\tb"\t0\n3\tc\t1'),
            "line 2: a double quote",
        ),
        ("a.csv", as_csv(CLEAN.rename(columns={"text": "id"})), "seems to have no texts"),
        (
            "a.csv",
            as_csv(CLEAN.assign(text="", lang=[f"language {n % 9}" for n in range(100)])),
            "no texts",
        ),
        ("a.xlsx", as_csv(), "cannot be read as a workbook"),
        ("a.parquet", as_csv(), "cannot be read as Parquet"),
        ("a.docx", as_csv(), "should end in one of .csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(EmovoteError, match=message):
        understand(tmp_path / name, tmp_path)


def test_hints_overrule_the_guess(tmp_path):
    as_workbook(CLEAN.assign(Short=[f"s{n}" for n in range(100)]), "Copy")(tmp_path / "a.xlsx")
    table, _ = understand(
        tmp_path / "a.xlsx", tmp_path, text="short", labels=("JOY",), sheet="Copy"
    )
    assert (table.text, table.labels, table.ignored) == (
        "short",
        ["joy"],
        ["text", "fear", "so so"],
    )
