from dataclasses import replace
from importlib import import_module
from typing import get_args

import numpy as np
import pytest
from helpers import read_params

from emovote.ensemble.stacking.fitting import (
    Rows,
    Stacker,
    StackingSettings,
    TrainRows,
    fit_stacker,
)
from emovote.ensemble.stacking.interface import StackerName, stacker_module

POOLED = StackingSettings(folds=3, pool_languages=True)


def make_rows(count=300, highest=1, seed=0):
    """One emotion and two members: the first is informative, the second is noise."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, highest + 1, (count, 1)).astype(np.float32)
    scores = np.stack(
        [labels + rng.normal(0, 0.2, labels.shape), rng.random(labels.shape)], axis=-1
    )
    languages = np.where(np.arange(count) < count // 2, "x", "y")
    return TrainRows(scores, languages, labels, np.arange(count) % 5, rng.permutation(count))


def fitter(name, recipe="default", track="a"):
    module = stacker_module(name)
    settings = module.StackerSettings(**read_params()["stackers"][recipe][name])
    return lambda features, labels: module.fit(features, labels, track, settings, 0), module.predict


def stack(functions, settings, train, new):
    """Scores out of fold, and for new rows by the stacker as it is stored."""
    fitted, out_of_fold = fit_stacker(*functions, settings, train)
    return out_of_fold, Stacker.from_tensors(functions[1], fitted.to_tensors()).score(new)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize(("track", "highest"), [("a", 1), ("b", 3)])
def test_trees_as_arrays_predict_what_the_booster_does(monkeypatch, name, recipe, track, highest):
    library, boosters = import_module(name), []
    train = library.train
    monkeypatch.setattr(
        library, "train", lambda *given: boosters.append(train(*given)) or boosters[0]
    )
    rows = make_rows(2000, highest)
    features = (rows.scores[:, 0] + rows.scores[::-1, 0]).round(2).astype(np.float32)  # with ties
    fit, predict = fitter(name, recipe, track)
    model = fit(features[:500], rows.labels[:500, 0])
    native = getattr(boosters[0], "inplace_predict", boosters[0].predict)
    np.testing.assert_allclose(predict(model, features), native(features), atol=1e-5)


@pytest.mark.parametrize("name", get_args(StackerName))
@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize(("track", "highest"), [("a", 1), ("b", 3)])
def test_a_stacker_finds_the_useful_member_and_repeats_itself(name, recipe, track, highest):
    train, new = make_rows(highest=highest), make_rows(highest=highest, seed=1)
    first, second = (stack(fitter(name, recipe, track), POOLED, train, new) for _ in range(2))
    for scores, again, rows in zip(first, second, (train, new), strict=True):
        assert np.abs(scores - rows.labels).mean() < 0.2
        np.testing.assert_array_equal(scores, again)


@pytest.mark.parametrize("name", get_args(StackerName))
def test_the_default_recipe_learns_from_six_positives(name):
    labels = (np.arange(100) < 6).astype(np.float32)[:, None]
    train = replace(make_rows(100), labels=labels, scores=labels[..., None] * 0.8 + 0.1)
    _, scores = stack(fitter(name), POOLED, train, train)
    assert scores[:6].min() > scores[6:].max() + 0.1


@pytest.mark.parametrize("name", get_args(StackerName))
@pytest.mark.parametrize("value", [0, 1])
def test_a_label_that_never_varies_is_predicted_as_such(name, value):
    train = replace(make_rows(), labels=np.full((300, 1), value, dtype=np.float32))
    assert (np.concatenate(stack(fitter(name), POOLED, train, train)) == value).all()


def test_no_train_row_is_scored_by_a_model_that_saw_its_text():
    remembers = (
        lambda features, labels: {"seen": features[:, 0]},
        lambda model, features: np.isin(features[:, 0], model["seen"]).astype(float),
    )
    train = make_rows()
    train.scores[150:], train.group[150:] = train.scores[:150], train.group[:150]
    on_train, on_new = stack(remembers, POOLED, train, train)
    assert (on_train == 0).all()
    assert on_new == pytest.approx(2 / 3)


def test_it_fits_on_the_folds_that_every_serving_member_ran():
    train = make_rows()
    in_x = train.languages == "x"
    train.scores[~in_x | (train.part > 0), :, 1] = np.nan  # it serves x, and ran fold 0
    train.scores[5, :, 1] = np.nan  # and it failed on one row there
    on_train, on_new = stack(fitter("polynomial"), POOLED, train, train)
    assert (np.isfinite(on_train[:, 0]) == (~in_x | (train.part == 0))).all()
    assert np.isfinite(on_new).all()


def test_a_missing_score_is_imputed_from_the_others_and_never_as_zero():
    new = Rows(np.array([[[0.9, np.nan]], [[np.nan, np.nan]]]), np.array(["x", "x"]))
    _, scores = stack(
        (lambda *_: {"none": 0}, lambda _, features: features[:, 1]), POOLED, make_rows(), new
    )
    np.testing.assert_allclose(scores[:, 0], [0.9, np.nan], rtol=1e-6)


def test_languages_can_have_stackers_of_their_own():
    train = make_rows()
    train.labels[150:] = 1 - train.labels[150:]
    apart = StackingSettings(folds=3, pool_languages=False)
    pooled, own = (stack(fitter("polynomial"), s, train, train)[1] for s in (POOLED, apart))
    assert np.abs(own - train.labels).mean() < 0.2 < 0.4 < np.abs(pooled - train.labels).mean()
