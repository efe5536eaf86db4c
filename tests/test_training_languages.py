"""Languages of training data: by any name, or told from the texts."""

import shutil

import pandas as pd
import pytest
from helpers import SAMPLE
from own_tables import init_params, init_table, named_rows

from emovote.data.own.detecting import table_language
from emovote.data.source import DataSettings, list_files
from emovote.data.split import SplitSettings, make_splits


def sample(*languages):
    parts = (pd.read_csv(SAMPLE / f"track_a/train/{code}.csv") for code in languages)
    return pd.concat(parts, ignore_index=True)[["text", "joy", "fear"]]


def has_english_member(params):
    return "english" in str(params["run"]["members"])


def test_spellings_are_one_language(tmp_path):
    table = named_rows(60).assign(language=["en", "EN", "en-US", "English", "eng", "de"] * 10)
    params, splits = init_table(tmp_path, table, "--languages", "English")
    assert (params["data"]["languages"], has_english_member(params)) == (["eng"], True)
    assert splits.train["language"].tolist() == ["eng"] * 50


@pytest.mark.parametrize(
    ("given", "codes"),
    [
        ("en,German,zh", ["eng", "deu", "chn"]),
        ("English German", ["eng", "deu"]),
        ("Brazilian Portuguese, es", ["ptbr", "esp"]),
        ("pt", ["ptbr", "ptmz"]),
    ],
)
def test_the_tasks_languages_by_any_name(tmp_path, given, codes):
    assert init_params(tmp_path, "--languages", given)["data"]["languages"] == codes


def test_parameters_may_spell_a_language_in_any_way(tmp_path):
    sample("eng").to_csv(tmp_path / "data.csv")
    table = {"text": "text", "labels": ["joy"], "default_language": "en"}
    data = DataSettings(source="own", languages=["English"], tracks=["a"], table=table)
    assert make_splits(tmp_path, SplitSettings(folds=5), data).emotions == {"a": {"eng": ["joy"]}}


def test_files_named_by_another_code(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "data")
    for path in list(folder.glob("*/*/eng.csv")):
        path.rename(path.with_stem("en"))
    assert has_english_member(init_params(tmp_path, "--data", folder))
    splits = make_splits(folder, SplitSettings(folds=5))
    assert list(splits.emotions["a"]) == ["deu", "eng", "esp"]
    assert splits.test.attrs["spellings"] == {"eng": "en"}
    for path in list(folder.glob("*/*/deu.csv")):
        path.rename(path.with_stem("en-gb"))
    assert {file.language for file in list_files(folder)} == {"en", "en-gb", "esp"}


@pytest.mark.parametrize(
    ("languages", "default", "found"),
    [
        (["eng"], "eng", {"eng": 100}),
        (["esp"], "esp", {"esp": 100}),
        (["deu", "esp"], "und", {"und": 200}),
        (["eng", "deu"], "deu", {"eng": 100, "deu": 100}),
        (["eng", "deu", "esp"], "und", {"eng": 100, "und": 200}),
    ],
)
def test_the_language_is_told_from_the_texts(tmp_path, capsys, languages, default, found):
    params, splits = init_table(tmp_path, sample(*languages))
    table = params["data"]["table"]
    assert (table["default_language"], table["find_english"]) == (default, len(found) > 1)
    assert splits.train["language"].value_counts().to_dict() == found
    assert has_english_member(params) == ("eng" in found)
    assert "The texts seem to be in" in capsys.readouterr().out


def test_short_texts_do_not_split_a_language_and_others_are_not_named():
    starts = sample("eng")["text"].str.split().str[:3].str.join(" ")
    assert table_language(starts) == ("eng", False)
    assert table_language(pd.Series(["ሎሚ ብጣዕሚ ተሓጒሰ ኣለኹ", "ከመይ ውዒልኩም"])) == ("und", False)
    assert table_language(pd.Series(["123", "", "🙂"])) == ("und", False)
