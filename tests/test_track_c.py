"""The cross-lingual track: test rows in languages that have no training data."""

import shutil

import pytest
from helpers import ROOT, SAMPLE, read_rows, write_rows
from own_tables import init_params

from emovote.data.own.copying import copy_data
from emovote.data.source import DataSettings, files_to_fetch
from emovote.data.split import SplitSettings, make_splits


@pytest.fixture
def folder(tmp_path):
    """Zulu's second text is one of English train's."""
    folder = shutil.copytree(SAMPLE, tmp_path / "data")
    leaked = read_rows(folder / "track_a/train/eng.csv")[1][1]
    rows = [["id", "text", "joy", "anger", "awe"], ["z1", "Yebo", 1, 0, 0], ["z2", leaked, 0, 1, 1]]
    for name in ("test/zul", "test/eng", "dev/zul"):
        (folder / f"track_c/{name}").parent.mkdir(parents=True, exist_ok=True)
        write_rows(folder / f"track_c/{name}.csv", rows if name == "test/zul" else [["broken"]])
    return folder


def settings(**changes):
    given = {"source": "semeval", "languages": None, "tracks": ["a", "b"], "cross_lingual": True}
    return DataSettings(**given | changes)


def test_its_rows_are_in_test_and_out_of_train(folder, tmp_path):
    copy_data(str(folder), tmp_path / "copy", SAMPLE)
    assert [path.name for path in tmp_path.glob("copy/track_c/*/*")] == ["zul.csv"]
    splits = make_splits(folder, SplitSettings(folds=5), settings())
    assert splits.emotions["c"] == {"zul": ["joy", "anger"]}
    assert splits.test.query("track == 'c'")["id"].tolist() == ["z1", "z2"]
    assert splits.test.filter(like="presence").isna().all(axis=None)
    assert splits.test_labels.query("track == 'c'")["presence_joy"].tolist() == [1, 0]
    assert (len(splits.train), "zul" in set(splits.dev["language"])) == (299, False)


def test_it_is_absent_if_off_or_if_the_source_has_none(folder):
    for where, data in ((folder, settings(cross_lingual=False)), (SAMPLE, settings())):
        assert list(make_splits(where, SplitSettings(folds=5), data).emotions) == ["a", "b"]


def test_only_the_tasks_four_test_files_are_fetched(monkeypatch):
    def fetched(**changes):
        return [name for name in files_to_fetch(settings(**changes)) if "track_c" in name]

    monkeypatch.chdir(ROOT)
    assert fetched() == [f"track_c/test/{code}.csv" for code in ("ind", "jav", "xho", "zul")]
    assert fetched(languages=["eng"]) == fetched()
    assert fetched(tracks=["b"]) == fetched(cross_lingual=False) == []


@pytest.mark.parametrize(
    ("options", "tracks", "cross_lingual"),
    [
        ("", "ab", True),
        ("--tracks a,c --languages eng --profile bert", "a", True),
        ("--tracks a,b,c", "ab", True),
        ("--tracks a,b", "ab", False),
        ("--languages eng", "ab", False),
        ("--profile paper", "ab", False),
        ("--profile bert-tuned", "ab", False),
    ],
)
def test_when_init_asks_for_it(tmp_path, options, tracks, cross_lingual):
    data = init_params(tmp_path, *options.split())["data"]
    assert (data["tracks"], data["cross_lingual"]) == (list(tracks), cross_lingual)


@pytest.mark.parametrize("data", ["sample", SAMPLE / "track_a/train/eng.csv"])
def test_asking_data_that_has_none_is_refused(tmp_path, data):
    with pytest.raises(SystemExit, match="Track C"):
        init_params(tmp_path, "--data", data, "--tracks", "a,c")
