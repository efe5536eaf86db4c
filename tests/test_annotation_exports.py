"""Tables as annotation and survey tools save them, and the questions that they may raise."""

import json
import re

import datasets
import numpy as np
import pandas as pd
import pytest
from helpers import read_params

from emovote.cli import main
from emovote.core.params import Params
from emovote.data.own.guess import Hints, guess_table
from emovote.data.own.layout import TableSettings
from emovote.data.source import DataSettings
from emovote.data.split import SplitSettings, make_splits
from emovote.pipeline import split as split_stage
from emovote.runtime.errors import EmovoteError

LABELS = ["awe", "joy", "so so"]
CLEAN = pd.DataFrame({"text": [f"This is text number {n}" for n in range(120)]})
CLEAN[LABELS] = (np.arange(120)[:, None] % 8 >> np.arange(3)) % 2
NAMES = [[name for name in LABELS if row[name]] for row in CLEAN.to_dict("records")]
WANTED = CLEAN.set_index("text").astype(float)


def read(tmp_path, rows, name="data.csv", labels=(), names=(), leak_rules=True, **stated):
    if name.endswith("csv"):
        rows.to_csv(tmp_path / name, index=False)
    else:
        rows.to_json(tmp_path / name, orient="records", lines=name.endswith("l"))
    table = guess_table(tmp_path, Hints(labels=labels, names=names, stated=stated))
    data = DataSettings(source="own", languages=None, tracks=["a"], table=table)
    return make_splits(
        tmp_path, SplitSettings(folds=5, cross_validate_below=0, leak_rules=leak_rules), data
    )


def labels_of(splits):
    rows = pd.concat([splits.train, splits.dev, splits.test_labels]).set_index("text")
    return rows.filter(like="presence_").rename(columns=lambda name: name[9:]).astype(float)


def assert_labels(splits, wanted=WANTED):
    pd.testing.assert_frame_equal(labels_of(splits).sort_index(), wanted.sort_index())


def named(cells, column="label", **others):
    return CLEAN[["text"]].assign(**{column: cells}, **others)


def rated(rows, wrong):
    """By three raters, of whom the first gives the first 30 texts the `wrong` labels."""
    first = pd.concat([wrong[:30], rows[30:]])
    parts = [own.assign(id=range(120), Annotator=n) for n, own in enumerate([first, rows, rows])]
    return pd.concat(parts).sort_index(kind="stable")


def choices(names):
    return names[0] if len(names) == 1 else {"choices": names}


LONG = named([own or ["none"] for own in NAMES]).explode("label")
SUGGESTED = CLEAN.melt("text", var_name="label", value_name="answer")
SAVED = {
    "one row a label.csv": LONG,
    "raters.csv": rated(CLEAN, CLEAN.assign(joy=1 - CLEAN["joy"])),
    "spacing.csv": pd.concat([CLEAN, CLEAN.assign(text=CLEAN["text"].str.replace(" ", "\xa0 "))]),
    "raters of names.jsonl": rated(named(NAMES), named([["joy"]] * 120)),
    "raters with a row a label.csv": rated(
        named([o or ["-"] for o in NAMES]), named("joy")
    ).explode("label"),
    "suggestions.jsonl": SUGGESTED.replace({"answer": {0: "reject", 1: "accept"}}),
    "accept lists.jsonl": pd.concat(
        [
            named(NAMES, "accept", answer="accept", options=[[{"id": "joy"}]] * 120),
            named([LABELS] * 120, "accept", answer=["reject", "ignore"] * 60),
        ]
    ),
    "choices.json": named([*map(choices, NAMES)], "feeling", annotator=1, id=range(120)),
    "choices.csv": named([o[0] if len(o) == 1 else json.dumps(choices(o)) for o in NAMES]),
    "survey.csv": named(
        [",".join(own) or "none" for own in NAMES], "Q2", Finished=[True, False] * 60
    ).assign(StartDate=["2024-03-01 10:00", "2024-03-02 10:00"] * 60),
    "spaces.csv": named([" ".join(own) or "none" for own in NAMES]),
    "flags.csv": CLEAN.assign(is_retweet=[0, 1] * 60, Finished=[True, True, False] * 40, Status=0),
}


@pytest.mark.parametrize("name", SAVED)
def test_an_export_reads_as_the_clean_table(tmp_path, name):
    assert_labels(read(tmp_path, SAVED[name], name))


def test_repeats_are_counted_and_a_parameter_changes_the_rule(tmp_path):
    splits = read(tmp_path, SAVED["raters.csv"])
    said = splits.findings.repeats
    assert re.match(r"120 texts are on 360 rows, and 30 have a dis.* majority; 0 ", said)
    assert set(splits.train["id"]) < set(map(str, range(120)))
    union = WANTED.assign(joy=np.where(np.arange(120) < 30, 1.0, WANTED["joy"]))
    assert_labels(read(tmp_path, SAVED["raters.csv"], repeats="union"), union)
    assert len(labels_of(read(tmp_path, SAVED["raters.csv"], repeats="keep"))) == 360


def test_a_tie_is_unknown_and_intensities_take_the_median(tmp_path):
    votes = {"tie": [0, 2], "both yes": [1, 3], "middle": [0, 2, 3], "one blank": [None, 3]}
    more = [
        {"text": text, "awe": 2, "joy": joy, "so so": 0} for text in votes for joy in votes[text]
    ]
    pd.concat([CLEAN, pd.DataFrame(more)]).to_csv(tmp_path / "a.csv", index=False)
    table = guess_table(tmp_path, Hints())
    data = DataSettings(source="own", languages=None, tracks=["b"], table=table)
    splits = make_splits(tmp_path, SplitSettings(folds=5, cross_validate_below=0), data)
    rows = pd.concat([splits.train, splits.dev, splits.test_labels]).set_index("text")
    np.testing.assert_array_equal(rows["intensity_joy"][list(votes)], [np.nan, 1, 2, 3])


def test_a_suggestion_says_nothing_of_the_other_labels(tmp_path):
    rows = named(["JOY", "AWE"] * 60, answer=["accept", "reject", "ignore"] * 40)
    splits = read(tmp_path, rows, "a.jsonl")
    found = labels_of(splits).loc[CLEAN["text"][:2]]
    np.testing.assert_array_equal(found, [[np.nan, 1], [0, np.nan]])
    assert set(splits.unlabelled["text"]) == set(CLEAN["text"][2::3])


def test_repeats_stay_within_their_given_split_and_whole_splits_keep_them(tmp_path):
    rows = CLEAN.assign(split=["train"] * 80 + ["dev"] * 20 + ["test"] * 20)
    rows = pd.concat([rows, rows[-3:], rows[-3:].assign(split="train")])
    for leak_rules, sizes in ((True, (80, 20)), (False, (83, 23))):
        splits = read(tmp_path, rows, leak_rules=leak_rules)
        assert (len(splits.train), len(splits.test)) == sizes


HALF_DONE = {
    "lists.jsonl": named(NAMES[:87] + [[]] * 33),
    "ticks.csv": pd.concat([CLEAN[:87].replace({0: "", 1: "x"}), CLEAN[87:][["text"]]]),
}


@pytest.mark.parametrize("name", HALF_DONE)
def test_a_block_of_empty_rows_is_asked_about_and_scattered_ones_are_neutral(tmp_path, name):
    with pytest.raises(EmovoteError, match=r"line 8[89]: 33 rows .*--empty-rows unfinished"):
        read(tmp_path, HALF_DONE[name], name)
    splits = read(tmp_path, HALF_DONE[name], name, empty_rows="unfinished")
    assert_labels(splits, WANTED[:87])
    assert splits.unlabelled["text"].tolist() == CLEAN["text"][87:].tolist()
    splits = read(tmp_path, HALF_DONE[name], name, empty_rows="unlabelled")
    assert_labels(splits, WANTED[:87][lambda rows: rows.any(axis=1)])
    splits = read(tmp_path, HALF_DONE[name], name, empty_rows="neutral")
    assert_labels(splits, pd.concat([WANTED[:87], WANTED[87:] * 0]))


def test_runs_of_neutral_texts_in_a_mostly_neutral_table_raise_no_question(tmp_path):
    cells = [["joy"] if n % 15 == 0 else [] for n in range(120)]
    assert len(labels_of(read(tmp_path, named(cells), "a.jsonl"))) == 120


def test_a_test_file_of_empty_lists_is_not_scored(tmp_path):
    named([[]] * 120)[100:].to_json(tmp_path / "test.jsonl", orient="records", lines=True)
    splits = read(tmp_path, named(NAMES)[:100], "train.jsonl")
    assert splits.test_labels["presence_joy"].isna().tolist() == [True] * 20


@pytest.mark.parametrize(
    ("rows", "question", "answer"),
    [
        (CLEAN.replace({0: 2}), "never 0.*--codes 1=yes,2=no", {"codes": "1=yes,2=no"}),
        (CLEAN.replace({0: 1.0, 1: 2.0}), "never 0", {"codes": "1=0, 2=1"}),
        (CLEAN.assign(is_premium=[0, 1] * 60), "is_premium may be a fact", {"labels": LABELS}),
        (CLEAN.assign(flagged=[0, 1] * 60), "flagged may be a fact", {"labels": LABELS}),
        (CLEAN.assign(gender=[0, 1] * 60), "--labels awe,joy,so so", {"labels": LABELS}),
        (
            SUGGESTED.rename(columns={"answer": "value"}),
            "--answer-column value",
            {"answer": "Value"},
        ),
        (named(NAMES, outcome=["accepted", "rejected"] * 60), "--answer-column ''", {"answer": ""}),
        (named([",".join(o) for o in NAMES]), "--empty-rows neutral", {"empty_rows": "neutral"}),
        (CLEAN.replace({"joy": {0: ""}}), "more blanks .*--blanks zero", {"blanks": "zero"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_question_names_the_option_that_settles_it(tmp_path, rows, question, answer):
    with pytest.raises(EmovoteError, match=question):
        read(tmp_path, rows)
    assert_labels(read(tmp_path, rows, **answer))


def test_codes_are_asked_for_even_if_the_labels_are_named(tmp_path):
    with pytest.raises(EmovoteError, match="never 0"):
        read(tmp_path, CLEAN.replace({0: 2}), labels=LABELS)


def test_a_name_of_two_words_survives_or_is_asked_about(tmp_path):
    names = ["anger", "mild anger", "mixed feelings"]
    assert list(labels_of(read(tmp_path, named(names * 40)))) == names
    rows = named(["joy", "awe", "joy awe", "awe joy", "quiet joy", "awe quiet joy"] * 20)
    with pytest.raises(EmovoteError, match=r"'quiet joy' could be one label.*--names"):
        read(tmp_path, rows)
    found = labels_of(read(tmp_path, rows, names=("joy", "awe", "Quiet joy")))
    assert found.sum().to_dict() == {"awe": 80, "joy": 60, "quiet joy": 40}


def test_a_data_table_from_the_first_release_is_valid():
    written = {"text": "text", "id": "", "language": "", "split": "", "label_names": "label"}
    written |= {"labels": ["joy"], "intensities": "false", "ignored": [], "sheet": ""}
    written |= {"default_language": "und", "dev_share": "0.15", "test_share": "0.15"}
    assert TableSettings.model_validate(written).repeats == "auto"


def test_options_are_recorded_and_update_data_names_a_new_split_column(
    tmp_path, monkeypatch, capsys
):
    rows = HALF_DONE["ticks.csv"].assign(text=CLEAN["text"] + " süß")
    rows.to_csv(tmp_path / "a.csv", index=False, encoding="cp850")
    rows.assign(split=["test"] * 20 + [""] * 100).to_csv(tmp_path / "b.csv", index=False)
    for module in ("creating", "own_data"):  # tracking the copy is slow, and tested elsewhere
        monkeypatch.setattr(f"emovote.workspace.{module}.dvc", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    main(["init", "w", "--data", "a.csv", "--encoding", "cp850", "--empty-rows", "unfinished"])
    monkeypatch.chdir("w")
    monkeypatch.setattr(split_stage, "RAW", tmp_path / "w/data/sources/own")
    split_stage.main()
    assert pd.read_parquet("data/splits/unlabelled.parquet")["text"].equals(
        rows["text"][87:].reset_index(drop=True)
    )
    loaded = datasets.load_dataset("data/splits", cache_dir=str(tmp_path / "cache"))
    assert loaded.num_rows == {"train": 87, "validation": 87}
    assert len(pd.read_parquet("data/origins.parquet")) == 87

    with pytest.raises(SystemExit, match=r"not cp850\. Give --encoding utf-8"):
        main(["update-data", "../b.csv"])
    main(["update-data", "../b.csv", "--encoding", "utf-8"])
    assert re.search(r"Ignoring the column 'split'.*--split-column split", capsys.readouterr().out)
    main(["update-data", "../b.csv", "--split-column", "split"])
    assert read_params(tmp_path / "w")["data"]["table"]["encoding"] == "utf-8"
    assert Params().get("data", DataSettings).table.split == "split"
    split_stage.main()
    assert pd.read_parquet("data/splits/test.parquet")["text"].equals(rows["text"][:20])
    loaded = datasets.load_dataset("data/splits", cache_dir=str(tmp_path / "later"))
    assert set(loaded) == {"train", "validation", "test"}
