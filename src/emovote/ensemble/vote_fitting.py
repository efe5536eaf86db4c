"""Choose a vote's voters, weights, cut points and probabilities, on held-out scores."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from emovote.core.params import Settings
from emovote.core.scoring import METRIC, macro
from emovote.ensemble import weights
from emovote.ensemble.cuts import best_intensity_cuts, best_threshold, cuts_by_rank
from emovote.ensemble.log_odds import fit_curve
from emovote.ensemble.probabilities import (
    choice_cuts,
    expected_best_threshold,
    expected_intensities,
    fit_calibration,
)
from emovote.ensemble.vote import CLASSES, Ballots, Vote, shares

FEW_POSITIVES = 5  # with fewer, the best F1 is luck, and often comes from saying yes to everything
FEW_ROWS = 500  # with fewer, the calibration curve alone finds a better cut point
LOG_ODDS_FROM = 200  # rows; fewer tell too little of how sure a voter is
# A member that is tuned on all languages at once cannot leave one out, and is less sure in a
# language that it really never saw.
UNSEEN_CUTS = 0.8
FITTED_WEIGHTS = {"fit": weights.fit, "regression": weights.regression, "blend": weights.blend}

Column = tuple[np.ndarray, np.ndarray, np.ndarray]  # one emotion's scores, weights and gold labels
Share = Annotated[float, Field(gt=0, le=1)]


class VoteSettings(Settings):
    ballots: Ballots
    margin: NonNegativeFloat
    weights: list[Literal["accuracy", "similarity", "balance", "fit", "regression", "blend"]]
    # None where params.yaml says `tuned`.
    threshold: Annotated[Share | None, BeforeValidator(lambda v: None if v == "tuned" else v)]
    intensity_cuts: Literal["tuned", "shares", "batch"]
    smoothing: float = Field(ge=0, le=2)
    train_rows: PositiveInt
    needs_words: bool = True


@dataclass(frozen=True)
class Evidence:
    scores: np.ndarray  # (voters, rows, emotions); out of fold on train
    gold: np.ndarray  # (rows, emotions)

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.scores[:, rows], self.gold[rows])

    def followed_by(self, other: "Evidence") -> "Evidence":
        scores = np.concatenate([self.scores, other.scores], axis=1)
        return Evidence(scores, np.concatenate([self.gold, other.gold]))


def fit_vote(
    track: str, settings: VoteSettings, train: Evidence, dev: Evidence, one_label: bool = False
) -> Vote:
    one_label &= track == "a"
    both = train.followed_by(dev)
    counts = weights.label_counts(both.gold, CLASSES[track])

    def held_out(on_train: np.ndarray, on_dev: np.ndarray) -> list[Column]:
        columns = zip(on_train.T, train.gold.T, on_dev.T, dev.gold.T, strict=True)
        return [_held_out(settings, *column) for column in columns]

    def fit_cuts(on_train: np.ndarray, on_dev: np.ndarray) -> np.ndarray:
        pairs = zip(held_out(on_train, on_dev), counts, strict=True)
        return np.stack([_fit_cuts(track, settings, *pair) for pair in pairs])

    voter_cuts = np.stack([fit_cuts(*pair) for pair in zip(train.scores, dev.scores, strict=True)])
    ranks_batch = track == "b" and settings.intensity_cuts == "batch"
    unset = np.empty(0)
    vote = Vote(track, settings.ballots, voter_cuts, unset, counts, unset, ranks_batch, one_label)
    vote = replace(vote, voter_weights=_weigh_voters(vote, settings, train, dev))
    voting = vote.voter_weights.any(axis=(1, 2))
    # A threshold that the user gives is one on the scores.
    if track == "a" and settings.ballots == "log_odds" and settings.threshold is None:
        vote = replace(vote, voter_curves=_fit_curves(both, np.flatnonzero(voting)))
    # A train row that only some voters scored is a different mixture from the test rows.
    partial = np.isnan(train.scores[voting]).any(axis=0)
    on_train = np.where(partial, np.nan, vote.combine(train.scores))
    on_dev = vote.combine(dev.scores)
    if track == "b":
        return replace(vote, cuts=fit_cuts(on_train, on_dev))
    lines = [fit_calibration(*column) for column in held_out(on_train, on_dev)]
    vote = replace(vote, calibration=np.stack(lines))
    if one_label:
        cuts = choice_cuts(vote.shown(np.concatenate([on_train, on_dev])))[:, None]
    elif settings.threshold is not None:
        cuts = np.full((len(counts), 1), settings.threshold)
    else:
        cuts = fit_cuts(on_train, on_dev)
    return replace(vote, cuts=cuts)


def fit_unseen_vote(track: str, settings: VoteSettings, dev: Evidence, one_label: bool) -> Vote:
    """`dev` has every language's rows, each scored as if its language had been left out."""
    factors = [name for name in settings.weights if name != "similarity"]
    ballots = settings.ballots.replace("log_odds", "scores")  # no voter is as sure in those
    chosen = settings.model_copy(update={"weights": factors, "ballots": ballots})
    vote = fit_vote(track, chosen, dev.take(np.zeros(len(dev.gold), dtype=bool)), dev, one_label)
    tuned = track == "a" and settings.threshold is None and not one_label
    return replace(vote, cuts=vote.cuts * UNSEEN_CUTS) if tuned else vote


def _weigh_voters(vote: Vote, settings: VoteSettings, train: Evidence, dev: Evidence) -> np.ndarray:
    on_train, on_dev = (vote.voter_labels(part.scores) for part in (train, dev))
    dev_scores = np.array([macro(METRIC[vote.track](dev.gold, labels)) for labels in on_dev])
    found = np.zeros((len(dev_scores), *vote.label_counts.shape))
    for voter in np.flatnonzero(weights.eligible(dev_scores, settings.margin)):
        found[voter] = 1
        if "accuracy" in settings.weights:
            found[voter] *= weights.accuracy(dev_scores[voter])
        if "similarity" in settings.weights:
            found[voter] *= weights.similarity(on_train[voter], on_dev[voter], CLASSES[vote.track])
        if "balance" in settings.weights and vote.track == "a":
            found[voter] *= weights.balance(dev.gold, on_dev[voter])

    both = train.followed_by(dev)
    for name, weigh in FITTED_WEIGHTS.items():
        if name not in settings.weights:
            continue
        fits = weigh(both.gold, both.scores)
        if (fitted := found * fits[:, None, None]).any():  # on tiny data, none may fit
            found = fitted
    return found


def _fit_curves(held_out: Evidence, voting: np.ndarray) -> np.ndarray | None:
    rows = np.isfinite(held_out.scores[voting] + held_out.gold).any(axis=2).sum(axis=1)
    if (rows < LOG_ODDS_FROM).any():
        return None
    return np.stack([fit_curve(own, held_out.gold) for own in held_out.scores])


def _held_out(
    settings: VoteSettings,
    train_scores: np.ndarray,
    train_gold: np.ndarray,
    dev_scores: np.ndarray,
    dev_gold: np.ndarray,
) -> Column:
    """Dev scores are made as test scores are, by the mean of the fold models.

    Out-of-fold scores spread wider, so they all count for at most `train_rows` dev rows.
    """
    in_train, in_dev = ~np.isnan(train_scores + train_gold), ~np.isnan(dev_scores + dev_gold)
    train_weight = settings.train_rows / max(in_train.sum(), settings.train_rows)
    return (
        np.concatenate([train_scores[in_train], dev_scores[in_dev]]),
        np.repeat([train_weight, 1], [in_train.sum(), in_dev.sum()]),
        np.concatenate([train_gold[in_train], dev_gold[in_dev]]),
    )


def _fit_cuts(track: str, settings: VoteSettings, column: Column, counts: np.ndarray) -> np.ndarray:
    scores, row_weights, gold = column
    if track == "b" and settings.intensity_cuts == "tuned" and (gold > 0).sum() >= FEW_POSITIVES:
        return best_intensity_cuts(
            scores, row_weights, expected_intensities(*column), shares(counts)
        )
    if track == "b" or gold.sum() < FEW_POSITIVES:
        return cuts_by_rank(scores, row_weights, shares(counts))
    by_curve = expected_best_threshold(*column)
    if len(scores) < FEW_ROWS:
        return by_curve
    # The rows have their luck, and the curve its bias. An infinite cut point says yes to all rows.
    by_rows = best_threshold(*column, settings.smoothing)
    return np.asarray((by_curve + by_rows.clip(scores.min())) / 2)
