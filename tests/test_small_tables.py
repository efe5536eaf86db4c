"""Tables too small to hold rows out, and the way back from a row to the user's file."""

import numpy as np
import pandas as pd
import pytest
from own_tables import init_table, named_rows

from emovote.core import tables


def is_cross_validated(splits):
    return tables.facts_of(splits.train).cross_validated


@pytest.mark.parametrize(("count", "small"), [(499, True), (500, False)])
def test_only_labelled_rows_outside_test_count(tmp_path, capsys, count, small):
    table = named_rows(600).assign(split=["train"] * 550 + ["test"] * 50)
    table.loc[count:549, "label"] = ""
    _, splits = init_table(tmp_path, table)
    assert is_cross_validated(splits) is small
    assert ("cross-validated" in capsys.readouterr().out) is small
    assert (len(splits.test), len(splits.train) == count) == (50, small)


@pytest.mark.parametrize("languages", [["en"], ["en", "en", "de", "fr"]])
def test_eight_rows_a_label_are_all_trained_on_in_even_folds(tmp_path, languages):
    table = named_rows(16, ["joy", "fear"]).assign(language=np.resize(languages, 16))
    _, splits = init_table(tmp_path, table)
    assert (len(splits.train), len(splits.test), len(splits.test_labels)) == (16, 0, 0)
    by_fold = splits.train.groupby("fold")[["presence_joy", "presence_fear"]].sum()
    assert (len(by_fold), set(by_fold.stack())) == (5, {1, 2})
    same = splits.train.columns.drop("pool")
    pd.testing.assert_frame_equal(splits.dev[same], splits.train[same])


def test_a_given_dev_joins_train_with_distinct_ids_and_a_row_in_each_track(tmp_path):
    table = named_rows(40).drop(columns="label").assign(joy=np.arange(40) % 4, fear=[0, 2] * 20)
    copies = table[:10].assign(split="dev", text="RT @anna: " + table["text"][:10])
    table = pd.concat([table.assign(split="train"), copies, table[:5].assign(split="dev")])
    _, splits = init_table(tmp_path, table)
    train = splits.train.set_index("id")
    assert (len(train), train.index.is_unique) == (55, True)
    assert train.groupby("group")["fold"].nunique().tolist() == [1] * 40
    for track, other in ("ab", "ba"):
        dev = splits.dev[splits.dev["track"] == track].set_index("id")
        same = ["fold", *tables.columns(track, ["joy"])]
        pd.testing.assert_frame_equal(dev[same], train[same])
        assert dev[tables.columns(other, ["joy"])].isna().all(axis=None)


def test_without_leak_rules_given_splits_stay_whole(tmp_path):
    table = named_rows(60).assign(split=["train"] * 40 + ["dev"] * 20)
    _, splits = init_table(
        tmp_path, table.assign(split=[*table["split"][:50], *["test"] * 10]), leak_rules=False
    )
    assert (is_cross_validated(splits), len(splits.train), len(splits.dev)) == (False, 40, 10)
    assert is_cross_validated(init_table(tmp_path, named_rows(60), leak_rules=False)[1])


def test_a_member_that_stops_on_dev_gets_one(tmp_path):
    _, splits = init_table(tmp_path, named_rows(100), "--profile", "bert")
    assert set(splits.dev["text"]).isdisjoint(splits.train["text"])


def test_fewer_rows_are_refused(tmp_path):
    with pytest.raises(SystemExit, match="has 7 labelled texts for train, but needs 8"):
        init_table(tmp_path, named_rows(7))


def test_origins_have_the_rows_that_a_spreadsheet_shows(tmp_path, sample_splits):
    table = named_rows(30).assign(id=[f"00{n}" for n in range(30)])
    table.loc[1, "text"], table.loc[2, "label"] = "three\nlines\n", ""
    _, splits = init_table(tmp_path, pd.concat([table, table[3:4], table[3:4]]))
    origins = splits.findings.origins
    assert sorted(origins["id"]) == sorted(splits.train["id"])
    assert origins[["own_id", "file", "rows"]][:4].to_numpy().tolist() == [
        ["000", "data.csv", "2"],
        ["001", "data.csv", "3"],
        ["003", "data.csv", "5, 32, 33"],
        ["004", "data.csv", "6"],
    ]
    pd.testing.assert_frame_equal(sample_splits.findings.origins, origins[:0])


def test_a_labels_only_example_is_trained_on_but_not_scored(tmp_path):
    table = named_rows(40, ["joy", "fear"])
    table.loc[0, "label"] = "pride"
    _, splits = init_table(tmp_path, table)
    assert (splits.train["presence_pride"].sum(), splits.dev["presence_pride"].sum()) == (1, 0)
    assert splits.dev["presence_joy"].isna().sum() == 1
