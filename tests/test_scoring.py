import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import f1_score

from emovote.core.scoring import constant_columns, f1, macro, pearson

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 40), st.floats(0, 1))
def test_f1_agrees_with_scikit_learn(seed, rows, rate):
    gold, predicted = (np.random.default_rng(seed).random((2, rows, 3)) < rate).astype(float)
    expected = f1_score(gold, predicted, average=None, zero_division=0)
    assert f1(gold, predicted) == pytest.approx(expected)


@given(seeds)
def test_pearson_agrees_with_scipy_on_the_known_cells(seed):
    rng = np.random.default_rng(seed)
    gold, predicted = rng.integers(0, 4, (2, 60, 1)).astype(float)
    gold[:5], predicted[5:9] = np.nan, np.nan
    assert pearson(gold, predicted)[0] == pytest.approx(pearsonr(gold[9:, 0], predicted[9:, 0])[0])


def test_a_constant_column_scores_zero_and_is_flagged():
    gold = np.array([[0, 1], [1, 2], [3, 0]], dtype=float)
    predicted = np.array([[2, 1], [2, 2], [2, 0]], dtype=float)
    assert pearson(gold, predicted) == pytest.approx([0, 1])
    assert constant_columns(gold, predicted).tolist() == [True, False]


def test_an_absent_emotion_is_left_out_of_the_mean():
    gold = np.array([[1, np.nan], [0, np.nan]])
    assert macro(f1(gold, np.array([[1.0, 1], [0, 1]]))) == 1
