import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from emovote.core.scoring import METRIC, macro
from emovote.reporting import intervals, tables
from emovote.reporting.official import TaskMetric
from emovote.reporting.scores import score_split
from emovote.reporting.submission import make_archive
from emovote.runtime.errors import EmovoteError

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


def test_the_summary_averages_each_languages_own_emotions_first():
    scores = score_split("a", "test", GOLD, LABELS[::-1], EMOTIONS)
    assert tables.summary(scores) == {"a": {"test": round(((2 / 3 + 1) / 2 + 1) / 2, 4)}}


def test_test_labels_for_some_languages_give_no_headline_score():
    parts = [
        score_split("a", "dev", GOLD, LABELS, EMOTIONS),
        score_split("a", "test", GOLD, LABELS[:2], EMOTIONS),
    ]
    assert list(tables.summary(pd.concat(parts))["a"]) == ["dev"]


def test_the_tables_flag_constant_columns_and_keep_names_as_text():
    scores = score_split("a", "dev", GOLD, LABELS, EMOTIONS).replace("fear", "<b>|x")
    page = tables.markdown(scores)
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
    monkeypatch.setattr(intervals, "ROWS_AT_ONCE", 16)
    gold, *labels = np.random.default_rng(0).choice([*range(levels), np.nan], (3, 48, 3))
    labels[1][:, 0] = 1
    times = np.arange(48) % 4  # the same in each chunk
    weights = times[:16, None] * 0.1
    found = intervals.resampled_scores(
        track, gold, np.array(labels), lambda size: np.broadcast_to(weights, size)
    )
    for scores, rows in zip(found, [np.arange(48), np.repeat(np.arange(48), times)], strict=False):
        assert scores == pytest.approx(
            [macro(METRIC[track](gold[rows], own[rows])) for own in labels]
        )


def test_an_interval_holds_its_score_when_labels_are_rare():
    rng = np.random.default_rng(0)
    gold = (rng.random((300, 100)) < 0.01) * 1.0
    labels = np.where(rng.random(gold.shape) < 0.005, 1 - gold, gold)
    score, *draws = intervals.resampled_scores("a", gold, labels[None], rng.exponential)[:, 0]
    assert np.quantile(draws, 0.025) < score < np.quantile(draws, 0.975)


@pytest.mark.parametrize(("flips", "real"), [(2, False), (20, True)])
def test_a_gain_is_real_only_if_it_survives_paired_resampling(flips, real):
    gold = pd.DataFrame({"track": "a", "language": "x", "presence_joy": np.arange(400) % 2})
    wrong = {"member": 100 + flips, "vote": 100}
    labels = pd.concat(
        gold.assign(system=name, presence_joy=gold["presence_joy"] ^ (gold.index < count))
        for name, count in wrong.items()
    )
    found = intervals.bootstrap("a", gold, labels, {"x": ["joy"]}, "member").set_index("system")
    assert (found["low"]["vote over member"] > 0) == real
    assert found["high"]["member"] > found["low"]["vote"].max()  # unpaired, they would overlap
