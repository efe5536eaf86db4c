"""The contract that every kind keeps, then what is particular to each."""

import numpy as np
import pandas as pd
import pytest
from helpers import FOLD_0, assert_learnt, fit

from emovote.members.backbones.backbone import Backbone
from emovote.members.contract.examples import to_levels
from emovote.members.contract.member import member_type
from emovote.members.training import loop, objectives
from emovote.members.training.network import Network
from emovote.runtime.errors import EmovoteError

every_kind = pytest.mark.parametrize("kind", ["lexical", "embedding", "encoder", "bert", "llm"])


@every_kind
@pytest.mark.parametrize("transfer", [True, False])
def test_it_learns_both_tracks(make, train, kind, transfer):
    member = make(kind, transfer=transfer)
    for scores in (fit(member, train), member.score(train)):
        assert_learnt(train, scores)
        assert np.corrcoef(train["intensity_joy"][:120], scores[:120, 1, 1])[0, 1] > 0.8


@every_kind
def test_out_of_fold_scores_come_from_models_that_never_saw_those_labels(make, train, kind):
    once = (
        {} if kind in ("lexical", "embedding") else {"epochs": 1}
    )  # early stopping does look at them
    flipped = train.copy()
    held_out = (train["fold"] == 0).to_numpy()
    flipped.loc[held_out, "presence_fear"] = 1 - train["presence_fear"]
    before, after = (fit(make(kind, **once), rows) for rows in (train, flipped))
    np.testing.assert_allclose(before[held_out], after[held_out], atol=1e-3)
    assert np.nanmax(np.abs(before - after)[~held_out]) > 0.02


@every_kind
def test_scores_survive_saving_and_do_not_depend_on_the_batch(make, train, kind, tmp_path):
    member = make(kind, folds=1)
    out_of_fold = fit(member, train)
    member.save(tmp_path)
    loaded = member_type(kind).load(tmp_path)
    scores = loaded.score(train)
    np.testing.assert_array_equal(scores, member.score(train))
    np.testing.assert_allclose(loaded.score(train[7:8]), scores[7:8], atol=1e-3)
    # With one fold, the stored model is the one that scored that fold.
    np.testing.assert_allclose(out_of_fold[::3], scores[::3], atol=2e-3)
    assert np.isnan(out_of_fold[train["fold"] > 0]).all()


@every_kind
def test_one_seed_gives_one_result(make, train, kind):
    np.testing.assert_array_equal(*(fit(make(kind, folds=1), train, seed=3) for _ in range(2)))


@every_kind
def test_what_a_member_does_not_know_stays_missing(make, train, kind):
    member = make(kind, languages=["y"])
    for scores in (fit(member, train), member.score(train)):
        assert np.isnan(scores[:120]).all()
        assert np.isfinite(scores[120:, :, 0]).all()
        assert np.isnan(scores[120:, :, 1]).all()  # language y has no intensities


@every_kind
def test_odd_texts_and_a_label_without_positives_work(make, train, kind):
    member = make(kind, folds=1)
    fit(member, train.assign(presence_fear=0.0, intensity_fear=0.0))
    odd = pd.DataFrame({"text": ["", "😀", "#NAME?", "sun " * 2000], "language": "x"})
    scores = member.score(odd)
    assert np.isfinite(scores).all()
    assert (scores[:, 0, 0] < 0.1).all()


def test_each_distinct_text_is_scored_once(make, train, monkeypatch):
    member = make("lexical")
    fit(member, train)
    expected, seen = member.score(train[:3]), []
    monkeypatch.setattr(member, "_prepare", lambda texts: seen.extend(texts) or texts)
    np.testing.assert_array_equal(
        member.score(train.iloc[[2, 0, 2, 1, 0]]), expected[[2, 0, 2, 1, 0]]
    )
    assert len(seen) == 3


def test_transfer_decides_whether_track_b_rows_teach_presence():
    rows = pd.DataFrame({"track": ["a", "b"], "presence_joy": [1, 1], "intensity_joy": [np.nan, 2]})
    nan = np.nan
    np.testing.assert_array_equal(to_levels(rows, ["joy"], True)[:, 0], [[1, nan, nan], [1, 1, 0]])
    np.testing.assert_array_equal(
        to_levels(rows, ["joy"], False)[:, 0], [[1, nan, nan, nan], [nan, 1, 1, 0]]
    )


def test_lexical_falls_back_on_base_rates_when_no_ngram_is_common_enough(make, train):
    member = make("lexical", min_texts=1000)
    fit(member, train)
    assert member.score(train[:1])[0, 0, 0] == pytest.approx(train["presence_fear"][:120].mean())


def test_lexical_falls_back_on_base_rates_when_only_unweighted_ngrams_are_left(make, train):
    rows = train.assign(text=[f"word{n}" for n in range(len(train))])
    assert np.isfinite(fit(make("lexical", word_share=1), rows)[..., 0]).all()


def test_contrast_finds_one_telling_word_among_many_that_tell_nothing(make, train):
    rng = np.random.default_rng(0)
    noise = [" ".join(f"w{n}" for n in rng.integers(0, 300, 40)) for _ in range(len(train))]
    rows = train.assign(text=np.where(train["presence_fear"], "rain ", "") + np.array(noise))
    words = {"word_share": 1, "longest_words": 1}
    errors = [
        np.mean(
            (fit(make("lexical", contrast=c, **words), rows)[:, 0, 0] - rows["presence_fear"]) ** 2
        )
        for c in (0, 2)
    ]
    assert errors[1] < errors[0] / 2


def test_small_data_gets_enough_steps(make, train, monkeypatch):
    steps = []
    monkeypatch.setattr(Network, "after_step", lambda _, step: steps.append(step))
    fit(make("encoder", folds=1, epochs=1, batch_size=1000, min_steps=16), train)
    assert steps[-1] == 16


def test_dropped_layers_are_neither_trained_nor_stored(make, train):
    member = make("encoder", folds=1, epochs=1, frozen_layers=1, dropped_layers=1)
    fit(member, train)
    assert {name.split(".")[1] for name in member.tensors if "layers." in name} == {"0"}
    with pytest.raises(EmovoteError, match="has 3 layers, not 4"):
        make("encoder", frozen_layers=2, dropped_layers=2).settings.check_resources()


def test_the_kernel_works_with_few_landmarks(make, train):
    member = make("embedding", landmarks=40)
    assert_learnt(train, fit(member, train))
    assert len(member.tensors["x/landmarks"]) == 40


@pytest.mark.parametrize(
    "changes",
    [
        {"frozen_layers": 0},
        {"frozen_layers": 3, "head_learning_rate": 0.05},
        {"precision": "bfloat16"},
        {"cache_gb": 2e-5},
        {"head": "attention", "dropped_layers": 1},
    ],
    ids=str,
)
def test_the_encoder_learns_in_every_arrangement(make, train, changes):
    assert_learnt(train, fit(make("encoder", folds=1, **changes), train), FOLD_0)


def test_frozen_layers_run_once_per_text_for_all_epochs_and_folds(make, train, monkeypatch):
    run_frozen, seen = Backbone.run_frozen, []

    def counted(self, tokens, batch):
        seen.extend(batch.rows)
        return run_frozen(self, tokens, batch)

    monkeypatch.setattr(Backbone, "run_frozen", counted)
    member = make("encoder")
    fit(member, train)
    assert sorted(seen) == list(range(len(train)))
    member.score(train[:10])
    assert len(seen) == len(train) + 10


@pytest.mark.parametrize("kind", ["encoder", "bert"])
def test_early_stopping_keeps_the_best_epoch(make, train, monkeypatch, kind):
    by_epoch = []

    def peaks_at_the_second_epoch(targets, probabilities):
        by_epoch.append(probabilities[:, 0, 0])
        return min(len(by_epoch), 2)  # and a tie is no gain

    monkeypatch.setattr(objectives, "average_precision", peaks_at_the_second_epoch)
    member = make(kind, folds=1, epochs=9, patience=2)
    out_of_fold = fit(member, train)
    assert len(by_epoch) == 4
    np.testing.assert_array_equal(out_of_fold[::3, 0, 0], by_epoch[1])
    np.testing.assert_allclose(member.score(train)[::3, 0, 0], by_epoch[1], atol=2e-3)


def test_cross_validation_runs_every_fold_and_chooses_no_epoch(make, train, monkeypatch):
    monkeypatch.setattr(objectives, "average_precision", lambda *_: 0.5)
    member = make("encoder", folds=1, epochs=3, patience=1)
    member.settings = member.settings.cross_validating(3)
    assert np.isfinite(fit(member, train)[..., 0]).all()
    assert len(member.curve) == 9


def test_a_collapse_is_an_error_and_not_a_model(make, train, monkeypatch):
    monkeypatch.setattr(loop, "STEPS_TO_SPREAD", 5)
    assert_learnt(train, fit(make("encoder", folds=1), train), FOLD_0)
    with pytest.raises(EmovoteError, match=r"collapsed.*same scores.*learning_rate"):
        fit(make("encoder", folds=1, learning_rate=1), train)


def test_divergence_is_an_error_and_not_a_model(make, train):
    with pytest.raises(EmovoteError, match="diverged"):
        fit(make("encoder", learning_rate=1e30), train)
