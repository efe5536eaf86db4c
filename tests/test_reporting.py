import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import read_params

from emovote.core.scoring import METRIC, macro
from emovote.core.tables import TEST_LABELS, write_table
from emovote.data.own.origins import ORIGINS, no_origins
from emovote.exporting.card import model_card
from emovote.pipeline import evaluate, report
from emovote.reporting import intervals, tables
from emovote.reporting.official import TaskMetric
from emovote.reporting.scores import score_split
from emovote.reporting.submission import make_archive
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import write_json, write_text

EMOTIONS = {"eng": ["joy", "fear"], "deu": ["joy"]}
GOLD = pd.DataFrame(
    {
        "id": ["01", "a,b", "01", "02"],
        "track": "a",
        "language": ["eng", "eng", "deu", "deu"],
        "presence_joy": [1.0, 0, 1, 1],
        "presence_fear": [0.0, 1, np.nan, np.nan],
    }
)
NO_MEANS = pd.DataFrame(columns=["track", "split", "language", "rows", "calibration_error"])
LABELS = GOLD.assign(system="vote", presence_joy=[1.0, 1, 1, 1])


def test_the_archive_is_in_the_official_format():
    archive = zipfile.ZipFile(io.BytesIO(make_archive("a", LABELS, GOLD, EMOTIONS)))
    assert {name: archive.read(name).decode() for name in archive.namelist()} == {
        "track_a/pred_eng.csv": 'id,joy,fear\n01,1,0\n"a,b",1,1\n',
        "track_a/pred_deu.csv": "id,joy\n01,1\n02,1\n",
    }


@pytest.mark.parametrize(
    "labels",
    [LABELS[1:], LABELS[::-1], *(LABELS.assign(presence_joy=bad) for bad in (2, 0.5, np.nan))],
)
def test_a_wrong_archive_is_refused(labels):
    with pytest.raises(EmovoteError, match=r"pred_eng\.csv would"):
        make_archive("a", labels, GOLD, EMOTIONS)


def test_the_archive_spells_a_language_as_its_test_file_does():
    test = GOLD.copy()
    test.attrs["spellings"] = {"deu": "de"}
    archive = zipfile.ZipFile(io.BytesIO(make_archive("a", LABELS, test, EMOTIONS)))
    assert archive.namelist() == ["track_a/pred_eng.csv", "track_a/pred_de.csv"]


def test_the_summary_averages_each_languages_own_emotions_first():
    scores = score_split("a", "test", GOLD, LABELS[::-1], EMOTIONS, official=True)
    assert tables.summary(scores) == {"a": {"test": round(((2 / 3 + 1) / 2 + 1) / 2, 4)}}


def test_test_labels_for_some_languages_give_no_headline_score():
    parts = [
        score_split("a", "dev", GOLD, LABELS, EMOTIONS, official=True),
        score_split("a", "test", GOLD, LABELS[:2], EMOTIONS, official=True),
    ]
    assert list(tables.summary(pd.concat(parts))["a"]) == ["dev"]


def test_the_tables_flag_constant_columns_and_keep_names_as_text():
    scores = score_split("a", "dev", GOLD, LABELS, EMOTIONS, official=True)
    page = tables.markdown(scores.replace("fear", "<b>|x"), NO_MEANS, [])
    assert "| language | joy | &lt;b&gt;\\|x |" in page
    assert "| eng | 0.667 | 1.000 |\n| deu | 1.000 |  |" in page
    assert "eng joy (dev), deu joy (dev)" in page


def test_the_metric_rounds_like_the_organisers_and_refuses_probabilities(tmp_path):
    metric = TaskMetric("b", cache_dir=str(tmp_path))
    gold = [[0], [1], [3]]
    assert metric.compute(references=gold, predictions=[[0], [2], [2]])["scores"] == [0.7559]
    with pytest.raises(ValueError, match="whole labels"):
        metric.compute(references=gold, predictions=[[0], [0.9], [2]])


@pytest.mark.parametrize(("track", "levels"), [("a", 2), ("b", 4)])
def test_a_resample_is_the_metric_with_rows_counted_by_their_weights(track, levels, monkeypatch):
    monkeypatch.setattr(intervals, "GROUPS_AT_ONCE", 16)
    gold, *labels = np.random.default_rng(0).choice([*range(levels), np.nan], (3, 48, 3))
    labels[1][:, 0] = 1
    times = np.arange(48) % 4  # the same in each chunk
    weights = times[:16, None] * 0.1
    sums = intervals.resampled_sums(
        track, gold, np.array(labels), lambda size: np.broadcast_to(weights, size), np.arange(48)
    )
    found = intervals.mean_scores(track, sums)
    for scores, rows in zip(found, [np.arange(48), np.repeat(np.arange(48), times)], strict=False):
        assert scores == pytest.approx(
            [macro(METRIC[track](gold[rows], own[rows])) for own in labels]
        )


def test_an_interval_holds_its_score_when_labels_are_rare():
    rng = np.random.default_rng(0)
    gold = (rng.random((300, 100)) < 0.01) * 1.0
    labels = np.where(rng.random(gold.shape) < 0.005, 1 - gold, gold)
    found = intervals.weighted_scores("x", "a", gold, labels[None], np.arange(300))
    score, *draws = found[:, 0]
    assert np.quantile(draws, 0.025) < score < np.quantile(draws, 0.975)


def test_an_interval_holds_the_true_score_of_a_good_model_on_few_rows():
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        gold = rng.integers(0, 4, 32)
        given = np.where(rng.random(32) < 0.95, gold, (gold + rng.integers(1, 4, 32)) % 4)
        cells = np.eye(4)[gold], np.eye(4)[given][None]
        draws = intervals.weighted_scores("x", "a", *cells, np.arange(32))[:, 0]
        _, low, high = intervals.score_and_ends(draws)
        held.append(low < 0.95 < high)
    assert np.mean(held) > 0.9


@pytest.mark.parametrize(("flips", "real"), [(2, False), (20, True)])
def test_a_gain_is_real_only_if_it_survives_paired_resampling(flips, real):
    gold = pd.DataFrame({"track": "a", "language": "x", "presence_joy": np.arange(400) % 2})
    gold["group"] = gold.index
    wrong = {"member": 100 + flips, "vote": 100}
    labels = pd.concat(
        gold.assign(system=name, presence_joy=gold["presence_joy"] ^ (gold.index < count))
        for name, count in wrong.items()
    )
    found = intervals.bootstrap("a", gold, labels, {"x": ["joy"]}, "member", official=True)
    found = found.set_index("system")
    assert (found["low"]["vote over member"] > 0) == real
    assert found["high"]["member"] > found["low"]["vote"].max()  # unpaired, they would overlap


@pytest.fixture
def perfect(tmp_path, monkeypatch):
    """Lays out what `evaluate` reads, for a model that is always right. Nobody is <proud>."""
    monkeypatch.chdir(tmp_path)

    def lay_out(track="a", table=True, leak_rules=True, joy=((0, 1), (0, 1)), proud=0):
        params, kind = read_params(), {"a": "presence", "b": "intensity"}[track]
        params["run"] = params["profiles"]["lexical"] | {"stackers": []}
        params["split"]["leak_rules"] = leak_rules
        if table:
            params["data"]["table"] = {}
        write_text(Path("params.yaml"), yaml.safe_dump(params))
        emotions = {language: ["joy", "<proud>"] for language in "xy"}
        write_json(Path("data/splits/emotions.json"), {track: emotions})
        vote = {"share_of_weight": {"ngrams": 1}, "cut_points": {"joy": [0.5], "<proud>": [99]}}
        shares = dict.fromkeys("xy", vote)
        write_table(no_origins(), ORIGINS)
        write_json(Path(f"predictions/{track}/vote.json"), shares)
        write_text(Path("metrics/dropped.csv"), "language,what,count\n")
        for split, in_y in zip(["train", "dev", "test"], [(0, 1), *joy], strict=True):
            rows = pd.DataFrame({"id": list("abcd"), "language": list("xxyy"), "track": track})
            rows = rows.assign(text=rows["id"], group=range(4), presence_joy=np.nan)
            rows["presence_<proud>"] = np.nan
            rows = rows.assign(**{f"{kind}_joy": [0, 1, *in_y], f"{kind}_<proud>": proud})
            write_table(rows, Path(f"data/splits/{split}.parquet"))
            labels = pd.concat(rows.assign(system=name) for name in ("ngrams", "vote"))
            write_table(labels, Path(f"predictions/{track}/{split}.parquet"))
            scores = rows.assign(system="vote")
            write_table(scores, Path(f"predictions/{track}/{split}_scores.parquet"))
        write_table(rows, TEST_LABELS)

    return lay_out


def shown(capsys):
    """Every place that shows a score, by name."""
    evaluate.main()
    params = yaml.safe_load(Path("params.yaml").read_bytes())
    params["data"].pop("table", None)  # a stand-in, and the report goes by the scores alone
    write_text(Path("params.yaml"), yaml.safe_dump(params))
    report.main()
    manifest = SimpleNamespace(labels=[], tracks={}, members={}, format=1, emovote="")
    card = model_card(Path(), manifest, "")
    paths = [Path("report.html"), *Path("metrics").rglob("*.*")]
    pages = {path.name: path.read_text("utf-8") for path in paths}
    return pages | {"card": card, "printed": capsys.readouterr().out}


@pytest.mark.parametrize(("track", "proud"), [("a", 0), ("b", 0), ("b", 2)])
def test_a_tables_unscorable_label_is_left_out_and_named_everywhere(perfect, capsys, track, proud):
    perfect(track, proud=proud)
    pages = shown(capsys)
    assert json.loads(pages["summary.json"]) == {
        track: {"dev": 1, "test": 1},
        "left_out": {track: {"dev": "<proud>", "test": "<proud>"}},
    }
    assert f"{track},dev,vote,x,<proud>,,True" in pages["scores.csv"]
    assert re.search(rf"{track},dev,vote,\*,1.0000,[\d.]+,1.0000,<proud>", pages["intervals.csv"])
    assert "<proud> (left out),\n" in pages["emotion.csv"]
    assert "vote,1.0000" in pages["system.csv"]
    assert "dev 1.000, test 1.000\n  Labels left out of the mean on dev" in pages["printed"]
    assert re.search(r"\| mean \| 1.000 \(.*\| 1.000 \(", pages["card"])
    for name in ("tables.md", "report.html", "chart.svg", "card"):
        assert ": &lt;proud&gt;" in pages[name]
        assert "leak rules" not in pages[name]


def test_the_tasks_layout_keeps_its_official_zero(perfect, capsys):
    perfect(table=False)
    pages = shown(capsys)
    assert json.loads(pages["summary.json"]) == {"a": {"dev": 0.5, "test": 0.5}}
    assert re.search(r"a,dev,vote,\*,0.5000,[\d.]+,0.5000\n", pages["intervals.csv"])


@pytest.mark.parametrize("split", ["dev", "test"])
def test_a_language_with_nothing_to_score_hides_no_headline(perfect, capsys, split):
    perfect(joy=[(0, 0) if own == split else (0, 1) for own in ("dev", "test")])
    pages = shown(capsys)
    found = json.loads(pages["summary.json"])
    assert found["a"] == {"dev": 1, "test": 1}
    assert found["left_out"]["a"][split] == "<proud>, joy (y)"
    assert re.search(r"\| mean \| 1.000 \(.*\| 1.000 \(", pages["card"])


def test_a_run_without_leak_rules_says_so(perfect, capsys):
    perfect(leak_rules=False)
    pages = shown(capsys)
    for name in ("tables.md", "report.html", "card", "printed"):
        assert "The leak rules are off" in pages[name]


def test_a_table_is_scored_without_the_slow_import(perfect):
    perfect()
    stage = "from emovote.pipeline.evaluate import main; main()"
    check = "import sys; assert not {'evaluate', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"{stage}; {check}"], check=True)
