"""Near copies in a user's table: they share a split and a fold, and stay rows of their own."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emovote.core.texts import normalise
from emovote.data.copies import originals
from emovote.data.folds import text_group
from emovote.data.own.layout import TableSettings
from emovote.data.source import DataSettings
from emovote.data.split import SplitSettings, make_splits

LONG = "What a wonderful morning it has been at the harbour"
TEXTS = [f"Text {n} of those that people passed on" for n in range(100)]
FORMS = ["{}", "RT @ann_1: {}", "@bo {} https://t.example/x"]
ROWS = pd.DataFrame({"text": [form.format(text) for text in TEXTS for form in FORMS]})
ROWS["joy"] = ROWS.index % 2


def split(folder, rows, **settings):
    rows.to_csv(folder / "a.csv", index=False)
    table = TableSettings(text="text", labels=["joy"], split="split" * ("split" in rows))
    data = DataSettings(source="own", languages=None, tracks=["a"], table=table)
    return make_splits(folder, SplitSettings(folds=5, cross_validate_below=0, **settings), data)


@pytest.mark.parametrize(
    ("one", "other", "near"),
    [
        ("So glad", "RT @a: rt @b_2 so glad!", True),
        ("So glad", ".@José @a.bsky.social so glad via @news", True),
        ("So glad", "So glad www.example.org pic.twitter.com/aB1 HTTP://t.example/a?b=@c", True),
        ("今天很开心", "@ann今天http://t.example/a很开心", True),
        ("😀", "@a: 😀", True),
        ("https://t.example/a", "RT @a: https://t.example/a", True),
        (LONG, f"RT @a: {LONG[:33]}…", True),
        (LONG, f"RT @a: {LONG} htt…", True),
        (f"RT @ann: {LONG[:30]}...", f"RT @a: {LONG[:33]}…", True),
        (LONG, f"{LONG[:33]}… https://t.example/a", True),
        (LONG, f"{LONG[:33]}…", False),
        (LONG, "RT @a: What a…", False),
        ("@ann", "@bo", False),
        ("https://t.example/a", "https://t.example/b", False),
        ("@a 😀", "@a 😡", False),
        ("Write to ann@example.org", "Write to ann@example.com", False),
    ],
)
def test_which_texts_are_near_copies(one, other, near):
    assert (originals(pd.Series([one, other])).map(normalise).nunique() == 1) == near


@given(st.lists(st.sampled_from([*"RT a.…/:😀", "RT ", "awww.", " @ ", "and/or"])).map("".join))
def test_a_text_with_no_mention_or_link_is_its_own_original(text):
    text = text.strip()
    assert originals(pd.Series([text, f"RT @a: {text}…"]))[0] == text


def test_copies_share_a_split_and_a_fold_and_keep_their_rows_and_ids(tmp_path):
    def placed(rows, **settings):
        splits = split(tmp_path, rows, **settings)
        parts = {"train": splits.train, "dev": splits.dev, "test": splits.test}
        found = pd.concat(own.assign(split=name) for name, own in parts.items())
        return found.set_index("text").loc[ROWS["text"], ["id", "split", "fold"]]

    rows = placed(ROWS)
    assert (rows.groupby(ROWS.index // 3)[["split", "fold"]].nunique() == 1).all(axis=None)
    assert rows["id"].tolist() == [f"{text_group(text, 0):016x}" for text in ROWS["text"]]
    assert placed(ROWS[::-1])["split"].equals(rows["split"])
    assert not placed(ROWS, seed=1)["split"].equals(rows["split"])


def test_the_leak_rules_cover_copies_in_given_splits(tmp_path):
    rows = ROWS.assign(split=["train", "dev", "test"] * 10 + ["dev"] * 30 + ["train"] * 240)
    splits = split(tmp_path, rows)
    assert (len(splits.train), splits.dev["presence_joy"].count()) == (240, 30)
    splits = split(tmp_path, rows, leak_rules=False)
    assert (len(splits.train), splits.dev["presence_joy"].count()) == (250, 40)


@pytest.mark.parametrize("leak_rules", [True, False])
def test_unlabelled_copies_of_dev_and_test_texts_are_not_kept(tmp_path, leak_rules):
    rows = ROWS.assign(joy=ROWS["joy"].where(ROWS.index % 3 == 0))
    splits = split(tmp_path, rows, leak_rules=leak_rules)
    wanted = {form.format(text) for text in splits.train["text"] for form in FORMS[1:]}
    assert set(splits.unlabelled["text"]) == wanted
