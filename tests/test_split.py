import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import SAMPLE, read_rows, write_rows
from hypothesis import given
from hypothesis import strategies as st

from emovote.core.texts import normalise
from emovote.data.folds import assign_folds
from emovote.data.split import SplitSettings, make_splits
from emovote.runtime.errors import EmovoteError


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "data")


def split(folder, seed=0):
    return make_splits(folder, SplitSettings(folds=5, seed=seed))


def add(folder, name, text, joy=0):
    """Append a row that has no emotion but joy."""
    header, *rows = read_rows(folder / f"{name}.csv")
    row = [f"added{len(rows)}", text, *(joy if emotion == "joy" else 0 for emotion in header[2:])]
    write_rows(folder / f"{name}.csv", [header, *rows, row])


def dropped(splits):
    return {(language, what): count for language, what, count in splits.dropped.to_numpy()}


@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        ("Hello,  WORLD!", "hello world", True),
        ("ｆｕｌｌ Straße", "full STRASSE", True),
        ("love ❤️", "love", True),
        ("कि", "का", False),
        ("ọ́", "ọ̀", False),
        ("😀", "😡", False),
        ("❤️", "☹️", False),
        ("😀 😀", "😀😀", True),
    ],
)
def test_which_texts_count_as_equal(one, other, equal):
    assert (normalise(one) == normalise(other)) == equal


def test_the_sample_merges_both_tracks_and_keeps_absent_emotions_unknown(sample_splits):
    train = sample_splits.train
    assert (len(train), set(train["track"]), len(sample_splits.dropped)) == (300, {"ab"}, 0)
    assert (train["presence_disgust"].isna() == (train["language"] == "eng")).all()
    assert "disgust" not in sample_splits.emotions["a"]["eng"]


def test_the_prompt_pool_is_small_and_spares_the_first_fold(data, sample_splits):
    pool = sample_splits.train.query("pool")
    assert (pool["language"].value_counts().tolist(), pool["fold"].min()) == ([33] * 3, 1)
    assert make_splits(data, SplitSettings(folds=5, prompt_pool=7)).train["pool"].sum() == 21


def test_test_labels_are_kept_apart(sample_splits):
    assert sample_splits.test.filter(regex="presence|intensity").isna().all(axis=None)
    assert sample_splits.test_labels["presence_joy"].sum() > 0


def test_leaks_are_dropped_across_tracks_languages_and_spellings(data):
    add(data, "track_a/test/eng", "A secret, for the test!")
    add(data, "track_b/train/deu", "a SECRET for the test")
    add(data, "track_b/dev/eng", "Only in dev")
    add(data, "track_a/train/eng", "only in dev...")
    add(data, "track_b/dev/esp", "a secret for the test", joy=3)
    add(data, "track_a/train/esp", "")
    splits = split(data)
    assert len(splits.train) == 300
    assert dropped(splits) == {
        ("deu", "train rows that are in a test split"): 1,
        ("eng", "train rows that are in a dev split"): 1,
        ("esp", "train rows without text"): 1,
        ("esp", "dev labels of rows that are in a test split"): 1,
    }
    (leaked,) = splits.dev[splits.dev["text"] == "a secret for the test"].itertuples()
    assert np.isnan(leaked.intensity_joy)
    assert leaked.fold == -1


def test_track_b_wins_a_conflict_and_lone_rows_keep_their_own_labels(data):
    add(data, "track_a/train/deu", "both", joy=0)
    add(data, "track_b/train/deu", "both", joy=2)
    add(data, "track_a/train/deu", "only a", joy=1)
    add(data, "track_b/train/deu", "only b", joy=3)
    splits = split(data)
    rows = splits.train.set_index("text").loc[["both", "only a", "only b"]]
    assert rows["track"].tolist() == ["ab", "a", "b"]
    np.testing.assert_array_equal(
        rows[["presence_joy", "intensity_joy"]], [[1, 2], [1, np.nan], [1, 3]]
    )
    assert dropped(splits) == {("deu", "train cells where Track B overruled Track A"): 1}


def test_without_leak_rules_each_track_keeps_every_row_and_label(data):
    for name in ("train", "dev", "test"):
        add(data, f"track_a/{name}/eng", "everywhere", joy=0)
    add(data, "track_b/train/eng", "everywhere", joy=2)
    splits = make_splits(data, SplitSettings(folds=5, leak_rules=False))
    assert (len(splits.train), dropped(splits)) == (302, {})
    rows = splits.train.query("text == 'everywhere'")
    assert rows[["track", "presence_joy"]].to_numpy().tolist() == [["a", 0], ["b", 1]]
    assert splits.dev.query("text == 'everywhere'")["presence_joy"].tolist() == [0]


def test_equal_texts_share_a_fold(data):
    for language in ("eng", "deu", "esp"):
        for text in ("same again", "Same again!", "same again"):
            add(data, f"track_a/train/{language}", text)
    train = split(data).train
    twins = train[train["text"].str.lower().str.startswith("same again")]
    assert (len(twins), twins["fold"].nunique()) == (9, 1)


def test_folds_follow_the_seed_and_not_the_row_order(data, sample_splits):
    def folds(splits):
        return dict(zip(splits.train["text"], splits.train["fold"], strict=True))

    for path in data.glob("*/train/*.csv"):
        header, *rows = read_rows(path)
        write_rows(path, [header, *reversed(rows)])
    assert folds(split(data)) == folds(sample_splits) != folds(split(data, seed=1))


@given(st.integers(0, 2**32 - 1), st.integers(2, 7))
def test_folds_balance_each_language_and_its_rarest_label(seed, folds):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"language": rng.choice(["x", "y"], 300), "group": rng.permutation(300)})
    rows[["common", "rare"]] = (rng.random((300, 2)) < [0.6, 0.08]).astype(float)
    rows["fold"] = assign_folds(rows, ["common", "rare"], folds)
    for _, own in rows.groupby("language"):
        assert np.ptp(np.bincount(own["fold"], minlength=folds)) <= 1
        assert np.ptp(np.bincount(own["fold"], own["rare"], minlength=folds)) <= 1


def test_emotions_take_the_test_files_order_even_when_it_is_unlabelled(data):
    rows = read_rows(data / "track_a/test/eng.csv")[1:]
    header = ["id", "text", "Surprise", "Joy"]
    write_rows(data / "track_a/test/eng.csv", [header, *([*row[:2], "", ""] for row in rows)])
    assert split(data).emotions["a"]["eng"] == ["surprise", "joy", "anger", "fear", "sadness"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("dev", lambda rows: [row[:2] for row in rows], "dev/eng.csv has no labels"),
        ("dev", lambda rows: [row[:-1] for row in rows], "dev/eng.csv has labels for anger, fear"),
        ("dev", lambda rows: rows[:4], "dev/eng.csv needs at least 5 labelled texts"),
        ("train", lambda rows: rows[:8], "train/eng.csv needs at least 10 labelled texts"),
    ],
)
def test_files_that_cannot_be_used_are_named(data, name, change, message):
    path = data / f"track_a/{name}/eng.csv"
    write_rows(path, change(read_rows(path)))
    with pytest.raises(EmovoteError, match=message):
        split(data)
