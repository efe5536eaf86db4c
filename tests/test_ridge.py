from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from emovote.members.linear import ridge
from emovote.members.linear.ridge import fit_ridge


@pytest.mark.parametrize("many_rows", [20, 100])
@given(
    st.integers(0, 2**32 - 1), st.sampled_from([np.asarray, sparse.csr_matrix]), st.integers(1, 3)
)
def test_every_fold_equals_scikit_learns_ridge_on_the_known_rows(many_rows, seed, container, folds):
    rng = np.random.default_rng(seed)
    x = (rng.random((45, 12)) * (rng.random((45, 12)) < 0.4)).astype(np.float32)
    y = (rng.random((45, 2)) < 0.4).astype(np.float32)
    y[rng.random(45) < 0.3, 1] = np.nan
    fold = np.arange(45) % 3
    with patch.object(ridge, "MANY_ROWS", many_rows):
        fit = fit_ridge(container(x), y, fold, folds, alpha=0.7)

    assert np.isnan(fit.out_of_fold[fold >= folds]).all()
    for target in range(2):
        by_fold = []
        for k in range(folds):
            rows = (fold != k) & ~np.isnan(y[:, target])
            by_fold.append(Ridge(alpha=0.7).fit(x[rows], y[rows, target]).predict(x))
            assert fit.out_of_fold[fold == k, target] == pytest.approx(
                by_fold[k][fold == k], abs=0.01
            )
        mean = x @ fit.weights[:, target] + fit.bias[target]
        assert mean == pytest.approx(np.mean(by_fold, axis=0), abs=0.01)


@pytest.mark.parametrize("many_rows", [20, 100])
@given(st.integers(0, 2**32 - 1))
def test_a_features_freedom_is_the_square_of_scaling_it(many_rows, seed):
    rng = np.random.default_rng(seed)
    x = sparse.csr_matrix(rng.random((45, 12)) * (rng.random((45, 12)) < 0.4), dtype=np.float32)
    y, fold = (rng.random((45, 2)) < 0.4).astype(np.float32), np.arange(45) % 3
    scales = rng.uniform(0.3, 2, (12, 2)).astype(np.float32)
    with patch.object(ridge, "MANY_ROWS", many_rows):
        fit = fit_ridge(x, y, fold, 1, alpha=0.7, freedom=lambda *_: scales**2)
    for target in range(2):
        scaled = x.toarray() * scales[:, target]
        expected = Ridge(alpha=0.7).fit(scaled[fold > 0], y[fold > 0, target]).predict(scaled)
        assert x @ fit.weights[:, target] + fit.bias[target] == pytest.approx(expected, abs=0.02)


def test_a_constant_target_is_predicted_and_an_unknown_one_is_not():
    y = np.tile(np.float32([1, np.nan]), (10, 1))
    fit = fit_ridge(np.eye(10, dtype=np.float32), y, np.arange(10) % 2, 2, alpha=1)
    np.testing.assert_array_equal(fit.out_of_fold, y)
    np.testing.assert_array_equal(fit.bias, [1, np.nan])
