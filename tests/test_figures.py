import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta, pearsonr
from sklearn import metrics

from emovote.reporting import views
from emovote.reporting.doubts import doubtful_labels
from emovote.reporting.figures import Answers, calibration_errors, measure
from emovote.reporting.plain import plain_words

seeds = st.integers(0, 2**32 - 1)


def figures_of(gold, found, track="a", one_label=False, languages="x", groups=None, **options):
    gold, found = np.array(gold, dtype=float), np.array(found, dtype=float)
    names = list("pqrstu"[: gold.shape[1]])
    groups = np.arange(len(gold)) if groups is None else groups
    rows = pd.DataFrame({"language": languages, "read_as": languages, "group": groups})
    cuts = {key: dict.fromkeys(names, (cut,)) for key, cut in {"x": 0.3, "y": 0.4}.items()}
    return measure(Answers(track, one_label, names, cuts, rows, gold, found, found), **options)


@settings(max_examples=15)
@given(seeds, st.floats(0.02, 0.9))
def test_the_figures_agree_with_scikit_learn(seed, rate):
    gold, found = np.random.default_rng(seed).random((2, 30, 3)) < rate
    figures = figures_of(gold, found, official=True)
    *expected, support = metrics.precision_recall_fscore_support(gold, found, zero_division=0)
    assert figures.labels["positives"].tolist() == support.tolist()
    for name, own in zip(["precision", "recall", "f1"], expected, strict=True):
        assert figures.labels[name].fillna(0).tolist() == pytest.approx(own)
        assert figures.overall()[name] == pytest.approx(own.mean())


@settings(max_examples=10)
@given(seeds)
def test_one_label_figures_agree_with_scikit_learn(seed):
    gold, found = np.random.default_rng(seed).choice(3, (2, 80), p=[0.5, 0.3, 0.2])
    figures = figures_of(np.eye(3)[gold], np.eye(3)[found], one_label=True)
    assert figures.overall()[["f1", "weighted_f1", "accuracy"]].tolist() == pytest.approx(
        [
            *(metrics.f1_score(gold, found, average=own) for own in ("macro", "weighted")),
            metrics.accuracy_score(gold, found),
        ]
    )
    assert (views.confusion_matrix(figures) == metrics.confusion_matrix(gold, found)).all(axis=None)


def test_intensities_get_pearsons_r_and_the_figures_of_presence():
    gold, found = np.random.default_rng(0).integers(0, 4, (2, 60, 2))
    gold[:, 1] = 2
    figures = figures_of(gold, found, track="b")
    varied, constant = figures.labels.to_dict("records")
    assert varied["pearson"] == pytest.approx(pearsonr(gold[:, 0], found[:, 0])[0])
    assert varied["f1"] == pytest.approx(metrics.f1_score(gold[:, 0] > 0, found[:, 0] > 0))
    assert np.isnan(constant["pearson"])
    assert figures.overall()["pearson"] == pytest.approx(varied["pearson"])


def test_what_cannot_be_scored_is_undefined_and_not_zero():
    nan = np.nan
    gold = [[1, 0, 1, 1], [0, 0, 1, nan], [1, 0, 0, 1]]
    figures = figures_of(gold, [[1, 1, 0, nan], [0, 0, 0, 1], [1, 0, 0, 1]])
    table = figures.labels.set_index("label")
    assert table["f1"].tolist() == pytest.approx([1, nan, 0, 1], nan_ok=True)
    assert table["precision"].tolist() == pytest.approx([1, 0, nan, 1], nan_ok=True)
    assert table.loc["s", ["rows", "unanswered"]].tolist() == [1, 1]
    assert figures.overall()["f1"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(("right", "of"), [(2, 2), (0, 5), (30, 40)])
def test_a_rates_interval_is_jeffreys(right, of):
    row = figures_of(np.ones((of, 1)), (np.arange(of) < right)[:, None]).labels.iloc[0]
    low, high = beta.ppf([0.025, 0.975], right + 0.5, of - right + 0.5)
    expected = [min(low, right / of), max(high, right / of)]
    assert [row["recall_low"], row["recall_high"]] == pytest.approx(expected, abs=0.05)


def test_copies_add_no_certainty():
    gold, found = np.random.default_rng(0).random((2, 40, 1)) < 0.5

    def width(times, **options):
        row = figures_of(np.tile(gold, (times, 1)), np.tile(found, (times, 1)), **options).overall()
        return row["f1_high"] - row["f1_low"]

    assert width(16, groups=np.tile(np.arange(40), 16)) == pytest.approx(width(1))
    assert width(16) < width(1) / 3


def test_languages_count_alike_in_their_mean_and_rows_in_the_pool():
    figures = figures_of([[1]] * 4, [[1], [1], [1], [0]], languages=list("xxxy"))
    means = figures.means.set_index("language")["f1"]
    assert means.to_dict() == pytest.approx({"x": 1, "y": 0, "(all)": 6 / 7, "*": 0.5})
    assert figures.labels["cut_points"].tolist() == ["0.300", "0.400", "0.300 to 0.400"]


def test_the_calibration_error_weighs_each_bin_by_its_rows():
    chances = np.array([[0.05, 0.05, 0.05, 1, 0.5], [0.5] * 5]).T
    gold = np.array([[0, 0, 1, 0, np.nan], [np.nan] * 5]).T
    expected = [3 / 4 * (1 / 3 - 0.05) + 1 / 4, np.nan]
    assert calibration_errors(gold, chances) == pytest.approx(expected, nan_ok=True)


def test_plain_words_count_right_flags_misses_and_thin_labels():
    rows = np.arange(100)[:, None]
    figures = figures_of(rows < [40, 2], (rows >= [10, 0]) & (rows < [42, 2]))
    words = plain_words(figures, one_label=False, graded=False, cross_validated=False)
    assert "about 94 are right. Of 100 that it should raise, it misses about 24." in str(words)
    assert "have them: q (2)." in words.paragraphs[-1]
    assert [cell.split()[0] for cell in words.table.loc["p"]] == ["94", "25", "40"]


def test_every_contradicted_cell_is_listed_and_each_row_once_at_least():
    train = pd.DataFrame({"id": list("abc"), "language": "x", "track": "a", "text": list("ABC")})
    scores = train.assign(system="vote", presence_p=[0.9, 0.1, np.nan], presence_q=[0.2, 0.7, None])
    train = train.assign(own_id=train["id"], presence_p=[0.0, 0, 1], presence_q=[1.0, 1, 1])
    found = doubtful_labels("a", train, scores[::-1], one_label=False)
    assert found[["id", "label", "given", "likelier", "doubt"]].to_numpy().tolist() == [
        ["a", "p", 0, 1, 0.9],
        ["a", "q", 1, 0, 0.8],
        ["b", "q", 1, None, 0.3],
    ]
