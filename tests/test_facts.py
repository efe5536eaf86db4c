"""What `split` tells later stages about the labels."""

import shutil

import pandas as pd
import pytest
from helpers import SAMPLE
from own_tables import init_table, named_rows

from emovote.core import tables
from emovote.core.params import validate
from emovote.data.source import DataSettings
from emovote.data.split import SplitSettings, make_splits
from emovote.runtime.errors import EmovoteError

ONE_EACH = named_rows(120)


def test_the_facts_are_stored_with_train(sample_splits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables.write_table(sample_splits.train, tables.SPLITS_FOLDER / "train.parquet")
    assert tables.read_facts() == tables.Facts(perceived=True)


def test_other_labels_in_the_tasks_layout_are_not_perceived_emotions(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "data")
    for path in folder.glob("*/*/*.csv"):
        path.write_bytes(path.read_bytes().replace(b",joy,", b",spam,", 1))
    assert not tables.facts_of(make_splits(folder, SplitSettings(folds=5)).train).perceived


@pytest.mark.parametrize(
    ("table", "one_label"),
    [
        (ONE_EACH, True),
        (pd.get_dummies(ONE_EACH, columns=["label"], prefix="", prefix_sep=""), True),
        (pd.concat([ONE_EACH, pd.DataFrame({"text": ["not labelled yet"]})]), True),
        (
            pd.concat([ONE_EACH.assign(rater=n) for n in "ab"] + [ONE_EACH.assign(label="joy")]),
            True,
        ),
        (pd.concat([ONE_EACH, ONE_EACH[:1].assign(label="fear")]), False),
        (named_rows(120, ["joy", "fear", "none"]), False),
        (named_rows(120, [0, 1]), False),
        (named_rows(120, ["joy"]), False),
    ],
)
def test_init_sees_one_label_a_text(tmp_path, capsys, table, one_label):
    params, splits = init_table(tmp_path, table)
    assert params["data"]["table"]["one_label"] is one_label
    assert ("will give exactly one" in capsys.readouterr().out) is one_label
    facts = tables.facts_of(splits.train)
    assert (facts.one_label, facts.perceived) == (one_label, False)


@pytest.mark.parametrize(("cell", "found"), [("joy;fear", "fear and joy"), ("none", "no label")])
def test_a_later_row_with_another_count_is_named(tmp_path, cell, found):
    data = validate(init_table(tmp_path, ONE_EACH)[0]["data"], DataSettings)
    with (tmp_path / "data/data.csv").open("a") as file:
        file.write(f"new,{cell}\n")
    with pytest.raises(EmovoteError, match=f"line 122: the text has {found}.*one_label to false"):
        make_splits(tmp_path / "data", SplitSettings(folds=5), data)
