"""`emovote evaluate` and the pages, on small tables whose stages run in this process."""

import json
import shutil
import sys
import zipfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from helpers import FORMAT_1, SAMPLE, read_params, run, stages
from sklearn.metrics import accuracy_score, f1_score
from test_install import only

import emovote
from emovote import cli
from emovote.comparing.comparison import compare
from emovote.comparing.revisions import Revision
from emovote.comparing.runs import Run
from emovote.core import tables

WORDS = {"<b>sun": "warm bright", "rain": "wet grey", "snow": "cold white"}
FLIPPED = [3, 14, 25, 36, 47, 58]
FORMULA = '=HYPERLINK("x") <script>'


def lay_out(folder, data):
    """A workspace with one lexical member, run as far as that member's scores."""
    params = read_params()
    params["run"] = params["profiles"]["lexical"] | {"stackers": []}
    params["data"] |= {"source": "own", "tracks": ["a"], **data}
    (folder / "params.yaml").write_text(yaml.safe_dump(params), "utf-8")
    stages(folder, "fetch", "split", "train lexical ngrams", "infer lexical ngrams")


def weather(rows, seed):
    rng, names = np.random.default_rng(seed), list(WORDS)
    filler = ["the", "day", "was", "quite", "here", "again", "today", "outside", "so", "very"]
    labels = [names[row % 3] for row in range(rows)]
    texts = [" ".join([*rng.choice(filler, 6), WORDS[label]]) for label in labels]
    return pd.DataFrame({"id": [f"0{row}" for row in range(rows)], "text": texts, "label": labels})


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """One label a text, of which some are wrong, and too few texts to hold any out."""
    folder, table = tmp_path_factory.mktemp("small"), weather(120, 0)
    table.loc[FLIPPED, "label"] = table["label"].shift(1)[FLIPPED]
    table.loc[FLIPPED[0], "text"] = f"{FORMULA} {table['text'][FLIPPED[0]]}"
    (folder / "data/sources/own").mkdir(parents=True)
    table.to_csv(folder / "data/sources/own/weather.csv", index=False)
    meaning = {"text": "text", "id": "id", "label_names": "label", "labels": list(WORDS)}
    lay_out(folder, {"table": meaning | {"one_label": True}})
    printed = stages(folder, "vote a", "evaluate", "learn_languages", "export", "report")
    (folder / "printed").write_text(printed, "utf-8")
    return folder


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    """The sample's English and German, with its Spanish as Track C."""
    folder = tmp_path_factory.mktemp("task")
    source = shutil.copytree(SAMPLE / "track_a", folder / "data/sources/own/track_a").parent
    (source / "track_c/test").mkdir(parents=True)
    shutil.copy(source / "track_a/test/esp.csv", source / "track_c/test")
    for path in source.glob("track_a/*/esp.csv"):
        path.unlink()
    for path in source.glob("track_a/*/deu.csv"):  # the first language lacks the first label
        pd.read_csv(path).drop(columns="anger").to_csv(path, index=False)
    lay_out(folder, {"cross_lingual": True})
    printed = stages(folder, "vote a", "evaluate", "learn_languages", "export", "submit", "report")
    (folder / "printed").write_text(printed, "utf-8")
    return folder


@pytest.fixture
def evaluate(capsys, tmp_path):
    def evaluate(model, given, *options, as_json=True):
        if isinstance(given, pd.DataFrame):
            given.to_csv(tmp_path / "gold.csv", index=False)
            given = tmp_path / "gold.csv"
        capsys.readouterr()
        cli.main(["evaluate", "--model", str(model), str(given), *options, *["--json"] * as_json])
        printed = capsys.readouterr().out
        return json.loads(printed) if as_json else printed

    return evaluate


def read(folder, name):
    return (folder / name).read_text("utf-8")


def test_a_choice_is_scored_as_scikit_learn_scores_what_predict_gives(small, evaluate):
    table = weather(60, 1)
    table.loc[:8, "label"] = "rain"
    chosen = emovote.load(small / "model").predict(table["text"])["predicted"].tolist()
    found = evaluate(small / "model", table)
    assert [found["mean"][name] for name in ("f1", "weighted_f1", "accuracy")] == pytest.approx(
        [
            *(f1_score(table["label"], chosen, average=own) for own in ("macro", "weighted")),
            accuracy_score(table["label"], chosen),
        ],
        abs=1e-6,
    )
    assert found["confusion"]["rain"] == {"<b>sun": 3, "rain": 20, "snow": 3}
    assert 0 < found["mean"]["calibration_error"] < 0.2


def test_labels_that_one_side_lacks_are_named(small, evaluate):
    table = weather(30, 1).replace({"label": {"snow": "\x1b[2Jhail"}})
    found = evaluate(small / "model", table)
    assert list(found["labels"]) == ["<b>sun", "rain"]
    assert found["not_scored"]["only_in_model"] == ["snow"]
    assert found["mean"]["accuracy"] == pytest.approx(2 / 3, abs=1e-6)
    printed = evaluate(small / "model", table, as_json=False)
    assert "since the model lacks them: \\x1b[2jhail." in printed
    assert "\x1b" not in printed
    with pytest.raises(SystemExit, match="labels fog, ice, and the model has none of them"):
        evaluate(small / "model", table.assign(label=["fog", "ice"] * 15))


def test_a_table_with_splits_is_scored_on_test_unless_told_otherwise(small, evaluate):
    table = weather(30, 1).assign(split=["train"] * 21 + ["test"] * 9)
    table.loc[29, "text"] = ""
    found = evaluate(small / "model", table)
    assert (found["rows"], found["notes"][2]) == (8, "Rows without text, left out: 1.")
    assert evaluate(small / "model", table, "--rows", "all")["rows"] == 29


def test_the_command_and_the_pipeline_give_the_same_figures(task, evaluate):
    found = evaluate(task / "model", task / "data/sources/own")
    summary = json.loads(read(task, "metrics/summary.json"))
    assert found["mean_over_languages"]["f1"] == pytest.approx(summary["a"]["test"], abs=1e-4)
    ends = pd.read_csv(task / "metrics/intervals.csv", index_col=[0, 1, 2, 3]).sort_index()
    assert found["mean_over_languages"]["f1_interval"] == pytest.approx(
        ends.loc[("a", "test", "vote", "*"), ["low", "high"]].tolist(), abs=1e-4
    )
    written = pd.read_csv(task / "metrics/labels.csv").query(
        "split == 'test' and language == 'deu'"
    )
    alone = evaluate(task / "model", SAMPLE / "track_a/test/deu.csv", "--language", "German")
    assert alone["labels"] == found["languages"]["deu"]["labels"]
    for row in written.itertuples():
        own = alone["labels"][row.label]
        assert [*own["recall_interval"], own["calibration_error"]] == pytest.approx(
            [row.recall_low, row.recall_high, row.calibration_error], abs=2e-4
        )
        assert own["cut_points"]["deu"] == pytest.approx([float(row.cut_points)], abs=1e-3)


def test_blank_unknown_and_absent_labels_are_not_scored_as_zeros(task, evaluate):
    table = pd.read_csv(SAMPLE / "track_a/test/eng.csv").assign(disgust=1, fear=0)
    table["joy"] = table["joy"].astype("Int8").mask(table.index < 2)
    found = evaluate(task / "model", table, "--language", "en", "--threshold", "anger=0")
    labels = found["labels"]
    assert found["not_scored"]["left_blank"] == ["disgust"]
    assert (labels["joy"]["rows"], labels["fear"]["f1"]) == (23, None)
    assert (labels["anger"]["recall"], labels["anger"]["cut_points"]) == (1, {"eng": [0]})
    scored = [own["f1"] for name, own in labels.items() if name != "fear"]
    assert found["mean"]["f1"] == pytest.approx(np.mean(scored), abs=1e-5)
    notes = " ".join(found["notes"])
    assert "not scored: joy 2." in notes
    assert "no row has them: fear." in notes


def test_the_light_install_scores_a_model_of_format_1(tmp_path):
    gold = SAMPLE / "track_b/test/eng.csv"
    command = ["evaluate", "--model", str(FORMAT_1), str(gold), "--json"]
    program = f"from emovote.cli import main; main({command})"
    found = json.loads(run(tmp_path, sys.executable, "-c", program, env=only(None, tmp_path)))
    table = pd.read_csv(gold)
    given = emovote.load(FORMAT_1).predict(table["text"]).astype(float)
    expected = given.corrwith(table[given.columns]).fillna(0).mean()
    assert found["mean"]["pearson"] == pytest.approx(expected, abs=1e-6)


def test_cross_validated_scores_are_called_so_and_come_with_an_interval(small):
    summary = json.loads(read(small, "metrics/summary.json"))
    assert {name: list(own) for name, own in summary.items()} == {
        name: ["dev"] for name in ("a", "accuracy", "weighted_f1")
    }
    assert summary["accuracy"]["dev"] == pytest.approx(0.95, abs=0.02)
    mean = pd.read_csv(small / "metrics/means.csv").iloc[0]
    for name in ("printed", "report.html", "model/README.md", "metrics/tables.md"):
        page = read(small, name)
        assert "cross-validated" in page
        assert f"{mean['f1_low']:.3f} to {mean['f1_high']:.3f}" in page
        assert "Weighted F1" in page
        assert not {"dev", "test"} & set(page.lower().replace(",", " ").replace(".", " ").split())


def test_a_tables_pages_open_in_plain_words_and_keep_its_text_as_text(small):
    for name in ("report.html", "model/README.md"):
        page = read(small, name)
        assert page.index("gives it exactly one of these labels: &lt;b&gt;sun") < page.index("F1")
        assert "Cut point" in page
        assert "than the label: never" not in page
        assert not [part for part in ("<b>", "<script") if part in page]


def test_flipped_labels_head_the_workbook_with_the_users_own_ids_and_rows(small):
    sheet = openpyxl.load_workbook(small / "doubtful-labels.xlsx").active
    header, *rows = sheet.values
    found = pd.DataFrame(rows, columns=header)
    assert len(found) == 120
    top = found[: len(FLIPPED)].sort_values("row")
    assert top[["id", "file", "row"]].to_numpy().tolist() == [
        [f"0{row}", "weather.csv", row + 2] for row in FLIPPED
    ]
    assert top["likelier"].tolist() == weather(120, 0)["label"][FLIPPED].tolist()
    assert top["text"].iloc[0].startswith(FORMULA)
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s", "n"}
    assert f"weather.csv</bdi>, row {FLIPPED[0] + 2}" in read(small, "report.html")


def test_track_c_without_a_member_for_it_is_mentioned_once(task):
    assert read(task, "printed").count("Track C") == 1
    assert list(json.loads(read(task, "metrics/summary.json"))) == ["a"]
    assert [path.name for path in (task / "submission").iterdir()] == ["track_a.zip"]


def test_track_c_is_scored_and_packaged(task, tmp_path):
    """The member's scores are made to look like those of one that can read any language."""
    folder = shutil.copytree(task, tmp_path / "task")
    with chdir(folder):
        scores, gold = Path("scores/members/ngrams"), pd.read_parquet(tables.TEST_LABELS)
        dev, test = (pd.read_parquet(scores / f"{split}.parquet") for split in ("dev", "test"))
        dev.join(dev.drop(columns="id").add_prefix(tables.UNSEEN)).to_parquet(
            scores / "dev.parquet"
        )
        made_up = gold.filter(like="presence_")
        made_up = (made_up * 0.5 + np.random.default_rng(0).random(made_up.shape) / 2).fillna(0)
        test.fillna(made_up[gold["track"] == "c"].astype("float32")).to_parquet(
            scores / "test.parquet"
        )
    printed = stages(folder, "vote a", "evaluate", "export", "submit", "report")

    expected = pd.read_csv(SAMPLE / "track_a/test/esp.csv", index_col="id").drop(columns="text")
    with zipfile.ZipFile(folder / "submission/track_c.zip") as archive:
        given = pd.read_csv(archive.open("track_c/pred_esp.csv"), index_col="id")
    assert (list(given), list(given.index)) == (list(expected), list(expected.index))
    score = f1_score(expected, given, average="macro", zero_division=0)
    found = json.loads(read(folder, "metrics/summary.json"))["c"]
    assert found == {"test": pytest.approx(score, abs=1e-4)}
    assert f"Track C, mean macro-F1: test {score:.3f}" in printed
    for name in ("report.html", "model/README.md", "metrics/tables.md", "metrics/chart.svg"):
        assert "Track C" in read(folder, name)
    # `compare` reads the same outputs, here from the folder in the place of DVC's cache.
    outputs = {
        name: folder / name for name in ("data/splits", "predictions/a", str(tables.TEST_LABELS))
    }
    cache = SimpleNamespace(
        cached=lambda _, path, name="": path / name,
        files_in=lambda _, path: [own.name for own in path.iterdir()],
    )
    settings = {"data": {"data.tracks": ("a",)}, "split": {}}
    runs = [Run(Revision("run", None), "0", settings, {"run": {}}, {}, outputs)]
    assert compare(cache, runs, ["dev"], [], False).table["track"].tolist() == ["a"]
    last = compare(cache, runs, ["dev", "test"], [], False).table.iloc[-1]
    assert (last["track"], last["mean"]) == ("c", pytest.approx(score))

    cuts = emovote.load(folder / "model").cut_points()["unseen"]
    written = pd.read_csv(folder / "metrics/labels.csv").query("track == 'c'")
    assert written["cut_points"].astype(float).tolist() == pytest.approx(
        [cuts[label][0] for label in written["label"]], abs=1e-3
    )
