from dataclasses import astuple, replace
from functools import partial

import numpy as np
import pytest
from helpers import read_params
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

from emovote.core.scoring import f1
from emovote.ensemble import weights
from emovote.ensemble.cuts import best_intensity_cuts, best_threshold, cuts_by_rank, to_labels
from emovote.ensemble.election import cross_fitted, outcome
from emovote.ensemble.probabilities import (
    choose_one,
    expected_intensities,
    fit_calibration,
    to_probabilities,
)
from emovote.ensemble.vote import votes_from_tensors, votes_to_tensors
from emovote.ensemble.vote_fitting import Evidence, VoteSettings, fit_unseen_vote, fit_vote

seeds = st.integers(0, 2**32 - 1)
nan = np.nan


def recipe(name="default", **changes):
    return VoteSettings(**read_params()["votes"][name] | changes)


def evidence(noises, rows=400, shares=(0.7, 0.3), seed=0):
    """Two emotions, and one voter for each level of noise."""
    rng = np.random.default_rng(seed)
    gold = rng.choice(len(shares), (rows, 2), p=shares).astype(float)
    return Evidence(np.stack([gold + rng.normal(0, noise, gold.shape) for noise in noises]), gold)


def label(scores, cuts):
    return to_labels(scores[:, None], cuts[None])[:, 0]


def decide(vote, scores):
    return vote.labels(vote.combine(scores))


@given(seeds)
def test_ranks_give_the_shares_asked_for(seed):
    scores = np.random.default_rng(seed).normal(size=200)
    labels = label(scores, cuts_by_rank(scores, np.ones(200), np.array([0.4, 0.15, 0.05])))
    assert np.bincount(labels.astype(int)).tolist() == [120, 50, 20, 10]
    assert (np.diff(labels[scores.argsort()]) >= 0).all()


@given(seeds)
def test_cut_points_do_not_depend_on_row_order_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    scores, shares = rng.integers(0, 5, 60) / 4, np.sort(rng.random(3))[::-1]
    cuts = [cuts_by_rank(order, np.ones(60), shares) for order in (scores, rng.permutation(scores))]
    np.testing.assert_array_equal(*cuts)


@given(seeds)
def test_an_unsmoothed_threshold_has_the_best_f1(seed):
    rng = np.random.default_rng(seed)
    gold = np.append(rng.random(39) < 0.3, 1).astype(float)
    scores = (gold + rng.normal(0, 0.7, 40)).round(1)

    def quality(cut):
        return f1(gold[:, None], label(scores, np.array([cut]))[:, None])[0]

    (found,) = best_threshold(scores, np.ones(40), gold, smoothing=0)
    assert quality(found) == pytest.approx(max(map(quality, scores)), abs=0.005)


@pytest.mark.parametrize("positives", [0, 1, 3, 20])
def test_a_smoothed_threshold_separates_what_is_separable(positives):
    gold = (np.arange(100) < positives).astype(float)
    scores = gold + np.linspace(0, 0.1, 100)
    np.testing.assert_array_equal(
        label(scores, best_threshold(scores, np.ones(100), gold, 0.2)), gold
    )


def intensity_labels(scores, gold):
    shares = np.array([(gold >= level).mean() for level in (1, 2, 3)])
    ones = np.ones(len(gold))
    target = expected_intensities(scores, ones, gold)
    both = best_intensity_cuts(scores, ones, target, shares), cuts_by_rank(scores, ones, shares)
    return [label(scores, cuts) for cuts in both]


@given(seeds)
def test_tuned_intensities_correlate_better_than_those_by_rank(seed):
    rng = np.random.default_rng(seed)
    scores = rng.beta(1, 8, 5000) * 3
    gold = rng.binomial(3, scores / 3).astype(float)
    # With what gold is on average, since one draw of it has its luck.
    tuned, ranked = (np.corrcoef(scores, own)[0, 1] for own in intensity_labels(scores, gold))
    assert tuned > ranked


@given(seeds, st.sets(st.integers(0, 3), min_size=1))
def test_scores_that_are_right_keep_their_intensities(seed, levels):
    rng = np.random.default_rng(seed)
    gold = rng.choice(sorted(levels), 200).astype(float)
    np.testing.assert_array_equal(intensity_labels(gold + rng.normal(0, 0.02, 200), gold)[0], gold)


@given(seeds, st.sets(st.integers(0, 3), min_size=1))
def test_an_intensity_that_no_row_has_is_never_given(seed, levels):
    rng = np.random.default_rng(seed)
    gold = rng.choice(sorted(levels), 200).astype(float)
    assert set(intensity_labels(gold + rng.normal(0, 1, 200), gold)[0]) <= levels


def test_the_fit_weight_is_the_squared_correlation_and_never_rewards_a_reversed_voter():
    rows = evidence([0.3, 1])
    scores = np.stack([*rows.scores, -rows.scores[0], rows.scores[0] * nan])
    r = [
        np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(rows.gold.T, s.T, strict=True)])
        for s in rows.scores
    ]
    assert weights.fit(rows.gold, scores) == pytest.approx([r[0] ** 2, r[1] ** 2, 0, 0])


def test_the_vote_keeps_its_voters_when_none_of_them_fits():
    dev = evidence([0.3], rows=20)
    train = evidence([0.3], seed=1)
    assert fit_vote("a", recipe(), Evidence(-train.scores, train.gold), dev).voter_weights.all()


def test_the_margin_and_the_first_weight():
    assert weights.eligible(np.array([0.7, 0.51, 0.49, nan]), 0.2).tolist() == [1, 1, 0, 0]
    assert (weights.accuracy(0.6), weights.accuracy(-0.1)) == (0.6, 0)


@given(seeds)
def test_the_second_weight_is_one_minus_the_jensen_shannon_divergence(seed):
    rng = np.random.default_rng(seed)
    on_train, on_dev = rng.integers(0, 4, (30, 1)), rng.integers(0, 3, (8, 1))
    counts = [np.bincount(labels[:, 0], minlength=4) for labels in (on_train, on_dev)]
    expected = 1 - jensenshannon(*counts, base=2) ** 2
    assert weights.similarity(on_train, on_dev, 4) == pytest.approx(expected)


def test_the_third_weight_adds_one_to_each_count():
    gold, predicted = np.array([[1.0], [0], [0], [0]]), np.ones((4, 1))
    assert weights.balance(gold, predicted)[0] == pytest.approx([(4 / 1) ** 0.5, (2 / 5) ** 0.5])


def test_the_papers_weight_is_the_product_of_the_three():
    train, dev = evidence([0.4, 0.5, 9]), evidence([0.4, 0.5, 9], rows=80, seed=1)
    vote = fit_vote("a", recipe("paper"), train, dev)
    on_train, on_dev = vote.voter_labels(train.scores)[1], vote.voter_labels(dev.scores)[1]
    product = f1(dev.gold, on_dev).mean() * weights.similarity(on_train, on_dev, 2)
    np.testing.assert_allclose(vote.voter_weights[1], product * weights.balance(dev.gold, on_dev))
    assert not vote.voter_weights[2].any()  # outside the margin


def test_the_papers_signed_sum_with_ties_and_absent_voters():
    vote = fit_vote("a", recipe("paper"), evidence([0.1] * 3), evidence([0.1] * 3, seed=1))
    vote = replace(
        vote, voter_weights=np.array([0.1, 0.2, 0.3])[:, None, None] * np.ones((3, 2, 2))
    )
    ballots = np.array([[0, 0, 1], [1, 0, 0], [1, nan, nan], [1, 0, nan], [nan, nan, nan]]).T
    scores = np.stack([ballots] * 2, axis=-1)
    np.testing.assert_allclose(vote.combine(scores)[:, 0], [1 / 2, 1 / 6, 1, 1 / 3, nan])
    assert decide(vote, scores)[:, 0].tolist() == [1, 0, 1, 0, 0]


def test_a_row_without_weight_gets_the_commonest_label_and_is_counted():
    train, dev = (evidence([0.3], shares=(0.1, 0.1, 0.7, 0.1), seed=seed) for seed in (0, 1))
    test = np.array([[[nan, nan], [0.0, 0.0]]])
    vote = fit_vote("b", recipe(), train, dev)
    labels = outcome(vote, test, np.zeros(2, bool)).labels
    np.testing.assert_array_equal(labels, [[[nan, nan], [0, 0]], [[2, 2], [0, 0]]])
    assert np.isnan(vote.combine(test)).any(axis=1).sum() == 1


def test_one_voter_with_a_given_threshold():
    vote = fit_vote("a", recipe(threshold=0.4), evidence([0.3]), evidence([0.3], seed=1))
    assert decide(vote, np.array([[[0.39, 0.4], [0.41, 0.1]]])).tolist() == [[0, 1], [1, 0]]


def test_stored_cuts_label_a_text_alone_as_in_a_batch_and_the_papers_rank_the_batch():
    shares = (0.5, 0.25, 0.15, 0.1)
    train, dev, test = (evidence([0.5], shares=shares, seed=seed) for seed in range(3))
    stored = fit_vote("b", recipe(), train, dev)
    alone = [decide(stored, test.scores[:, [row]])[0] for row in range(400)]
    np.testing.assert_array_equal(alone, decide(stored, test.scores))

    ranked = fit_vote("b", recipe(intensity_cuts="batch"), train, dev)
    counts = weights.label_counts(decide(ranked, test.scores + 5), 4)
    np.testing.assert_allclose(counts, ranked.label_counts / 2, atol=1)


def test_the_vote_beats_its_voters():
    train, dev, test = (evidence([0.5] * 4, seed=seed) for seed in range(3))
    labels = outcome(fit_vote("a", recipe(), train, dev), test.scores, np.zeros(400, bool)).labels
    *voters, vote = (f1(test.gold, given).mean() for given in labels)
    assert vote > max(voters) + 0.1


def test_a_dev_rows_label_never_shapes_its_own_prediction():
    train, dev = evidence([0.6, 0.7], rows=20), evidence([0.6, 0.7], seed=1)
    part = np.arange(400) % 5
    changed = Evidence(dev.scores, np.where(part[:, None] == 0, 1.0, dev.gold))
    before, after = (
        cross_fitted(partial(fit_vote, "a", recipe(), train), rows, part, part < 0)[1].labels
        for rows in (dev, changed)
    )
    np.testing.assert_array_equal(before[:, part == 0], after[:, part == 0])
    assert (before[:, part != 0] != after[:, part != 0]).any()


def test_cut_points_lean_on_dev_once_it_is_large():
    train, dev = evidence([0.1], rows=20_000, shares=(0.5, 0.5)), evidence([0.1], shares=(0.5, 0.5))
    dev = Evidence(dev.scores + 2, dev.gold)
    for rows, lowest, highest in ((10, 2, 3), (20_000, 0, 1)):
        cuts = fit_vote("a", recipe(train_rows=rows), train, dev).cuts
        assert lowest < cuts.min() <= cuts.max() < highest


def test_a_label_with_two_positives_and_no_signal_is_not_given_to_every_text():
    gold = (np.arange(80) < 1).astype(float)[:, None]
    rows = Evidence(np.full((1, 80, 1), 0.01), gold)
    assert not decide(fit_vote("a", recipe(weights=[]), rows, rows), rows.scores).any()


@given(seeds, st.floats(1, 15), st.floats(-6, 1))
def test_calibration_finds_the_curve_that_made_the_labels(seed, slope, intercept):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(-0.3, 1.5, 3000)
    true = to_probabilities(scores, np.array([slope, intercept]))
    line = fit_calibration(scores, np.ones(3000), rng.random(3000) < true)
    assert np.abs(to_probabilities(scores, line) - true).mean() < 0.03


@given(st.lists(st.tuples(st.floats(-2, 3), st.booleans()), max_size=12))
def test_calibration_rises_and_is_finite_on_any_few_rows(rows):
    scores, gold = np.array(rows, dtype=float).reshape(-1, 2).T
    line = fit_calibration(scores, np.ones(len(rows)), gold)
    assert np.isfinite(line).all()
    assert line[0] > 0


@pytest.mark.parametrize("name", ["default", "paper", "bert"])
def test_shown_scores_are_probabilities_that_agree_with_the_labels_and_cut_points(name):
    train, dev, test = (evidence([0.6, 0.8], rows=2000, seed=seed) for seed in range(3))
    vote = fit_vote("a", recipe(name), train, dev)
    shown, labels = vote.decide(test.scores, np.zeros(2000, bool))
    assert 0 <= shown.min() <= shown.max() <= 1
    np.testing.assert_array_equal(labels, shown >= vote.thresholds[:, 0])
    for part in np.array_split(shown[:, 0].argsort(kind="stable"), 5):
        assert shown[part, 0].mean() == pytest.approx(test.gold[part, 0].mean(), abs=0.07)


def test_a_threshold_moves_its_own_label_and_a_wordless_text_gets_none():
    train, dev, test = (evidence([0.6], seed=seed) for seed in range(3))
    vote, wordless = fit_vote("a", recipe(), train, dev), np.arange(400) < 50
    _, before = vote.decide(test.scores, wordless)
    shown, after = vote.decide(test.scores, wordless, np.array([0.9, nan]))
    np.testing.assert_array_equal(after.T, [shown[:, 0] >= 0.9, before[:, 1]])
    assert after[:, 0].sum() < before[:, 0].sum()
    assert not (shown + before)[:50].any()


def one_of_three(seed, rows=3000):
    """One voter's true probabilities, for a common, a middling and a rare class."""
    rng, shares = np.random.default_rng(seed), np.array([0.75, 0.2, 0.05])
    gold = np.eye(3)[rng.choice(3, rows, p=shares)]
    odds = shares * np.exp(1.2 * (1.2 * gold + rng.normal(size=gold.shape)))
    return Evidence((odds / odds.sum(axis=1, keepdims=True))[None], gold)


def test_one_label_is_chosen_so_that_rare_classes_count():
    train, dev, test = map(one_of_three, range(3))
    vote = fit_vote("a", recipe(), train, dev, one_label=True)
    found = outcome(vote, test.scores, np.zeros(3000, bool))
    assert (found.labels.sum(axis=-1) == 1).all()
    np.testing.assert_allclose(found.scores.sum(axis=1), 1)
    likeliest = np.eye(3)[test.scores[0].argmax(axis=1)]
    assert f1(test.gold, found.labels[-1]).mean() > f1(test.gold, likeliest).mean() + 0.02
    _, eager = vote.decide(test.scores, np.zeros(3000, bool), np.array([nan, nan, 0.05]))
    assert (eager.sum(axis=1) == 1).all()
    assert eager[:, 2].sum() > found.labels[-1][:, 2].sum()


def test_mixed_feelings_do_not_become_a_common_label_that_is_unlikely():
    chosen = choose_one(np.array([[0.34, 0.33, 0.33, 0]]), np.full(4, 0.5), np.array([9, 9, 9, 99]))
    assert chosen.tolist() == [[1, 0, 0, 0]]


@pytest.mark.parametrize("name", ["default", "paper"])
def test_in_an_unseen_language_only_those_that_read_it_vote(name):
    dev = evidence([0.4, 0.4])
    dev.scores[0] = nan
    vote = fit_unseen_vote("a", recipe(name), dev, one_label=False)
    assert vote.voter_weights.any(axis=(1, 2)).tolist() == [False, True]
    assert f1(dev.gold, decide(vote, dev.scores)).mean() > 0.7


def test_expected_intensities_correct_scores_that_are_too_cautious():
    rng = np.random.default_rng(0)
    right = rng.beta(1, 4, 5000) * 3
    gold, scores = rng.binomial(3, right / 3).astype(float), 0.3 + right / 2
    found = expected_intensities(scores, np.ones(5000), gold)
    assert (np.diff(found[scores.argsort()]) >= 0).all()
    assert np.abs(found - right).mean() < 0.75 * np.abs(scores - right).mean()


def test_a_tuned_threshold_is_nearer_the_best_than_the_rows_own():
    """With one noise for both classes, the best F1 for a tenth of positives is at about 0.85."""
    errors = []
    for seed in range(20):
        train, dev = (evidence([0.5], 300, (0.9, 0.1), seed=2 * seed + n) for n in range(2))
        scores, gold = (
            np.concatenate(p, axis=-2) for p in zip(*map(astuple, (train, dev)), strict=True)
        )
        by_rows = best_threshold(scores[0, :, 0], np.ones(600), gold[:, 0], smoothing=0.2)
        vote = fit_vote("a", recipe(ballots="scores"), train, dev)
        errors.append([vote.cuts[0, 0] - 0.85, by_rows[0] - 0.85])
    tuned, by_rows = np.square(errors).mean(axis=0)
    assert tuned < 0.8 * by_rows


def network_and_ridge(rows, seed):
    """Two voters with evidence of their own: one gives probabilities, and one a straight line."""
    rng = np.random.default_rng(seed)
    gold = (rng.random((rows, 2)) < 0.15).astype(float)
    first, second = (2 * gold - 1 + rng.normal(size=gold.shape) for _ in range(2))
    return Evidence(np.stack([1 / (1 + np.exp(1.7 - 2 * first)), 0.25 + second / 8]), gold)


def test_log_odds_add_up_the_voters_evidence_better_than_scores():
    train, dev, test = (network_and_ridge(rows, rows) for rows in (1000, 500, 20_000))
    by_odds, by_scores = (
        fit_vote("a", recipe(ballots=name), train, dev) for name in ("log_odds", "scores")
    )
    assert by_odds.voter_curves[:, 0].tolist() == [1, 0]
    better, worse = (f1(test.gold, decide(own, test.scores)) for own in (by_odds, by_scores))
    assert (better > worse + 0.01).all()
    stored = votes_from_tensors(votes_to_tensors({"x": by_odds}), "a", "log_odds")["x"]
    np.testing.assert_array_equal(stored.combine(test.scores), by_odds.combine(test.scores))
    extreme = np.array([[[0, 1], [nan, nan]], [[-5, 5], [0.9, nan]]])
    np.testing.assert_array_equal(np.isnan(by_odds.combine(extreme)), [[0, 0], [0, 1]])


@pytest.mark.parametrize(
    ("track", "rows", "changes"), [("b", 500, {}), ("a", 90, {}), ("a", 500, {"threshold": 0.4})]
)
def test_where_log_odds_do_not_apply_scores_are_cast(track, rows, changes):
    train, dev = (network_and_ridge(rows, seed) for seed in range(2))
    votes = (
        fit_vote(track, recipe(ballots=n, **changes), train, dev) for n in ("log_odds", "scores")
    )
    np.testing.assert_array_equal(*(own.combine(dev.scores) for own in votes))


def test_a_blend_sees_that_a_copy_adds_nothing_yet_leaves_no_good_voter_out():
    own = evidence([0.5, 0.5], rows=5000)
    scores = own.scores[[0, 0, 1]]
    by_fit, blended = weights.fit(own.gold, scores), weights.blend(own.gold, scores)
    assert by_fit[2] / by_fit.sum() == pytest.approx(1 / 3, abs=0.02)
    assert blended[2] == pytest.approx(5 / 12, abs=0.02)
    assert blended.min() > 0.15
    assert not weights.blend(own.gold, scores * nan).any()
