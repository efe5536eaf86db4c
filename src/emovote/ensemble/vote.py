"""PAI's second round: a weighted vote of the members and stackers, for one language and track."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from emovote.core.params import Settings
from emovote.core.scoring import METRIC, macro
from emovote.ensemble import weights
from emovote.ensemble.cuts import best_intensity_cuts, best_threshold, cuts_by_rank, to_labels

CLASSES = {"a": 2, "b": 4}
STORED = ("voter_cuts", "voter_weights", "label_counts", "cuts")
FEW_POSITIVES = 5  # with fewer, the best F1 is luck, and often comes from saying yes to everything

Share = Annotated[float, Field(gt=0, le=1)]


class VoteSettings(Settings):
    ballots: Literal["scores", "labels"]
    margin: NonNegativeFloat
    weights: list[Literal["accuracy", "similarity", "balance", "fit"]]
    # None where params.yaml says `tuned`.
    threshold: Annotated[Share | None, BeforeValidator(lambda v: None if v == "tuned" else v)]
    intensity_cuts: Literal["tuned", "shares", "batch"]
    smoothing: float = Field(ge=0, le=2)
    train_rows: PositiveInt


@dataclass(frozen=True)
class Evidence:
    scores: np.ndarray  # (voters, rows, emotions); out of fold on train
    gold: np.ndarray  # (rows, emotions)

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.scores[:, rows], self.gold[rows])


@dataclass(frozen=True)
class Vote:
    track: str
    ballots: str
    voter_cuts: np.ndarray  # (voters, emotions, cut points)
    voter_weights: np.ndarray  # (voters, emotions, classes): the weight of each label it may give
    label_counts: np.ndarray  # (emotions, classes), in train and dev
    cuts: np.ndarray  # (emotions, cut points)
    ranks_batch: bool = False  # instead of using `cuts`

    def voter_labels(self, scores: np.ndarray) -> np.ndarray:
        return to_labels(scores, self.voter_cuts[:, None])

    def combine(self, scores: np.ndarray) -> np.ndarray:
        """The weighted mean of the ballots that are present, or NaN where none has weight.

        For labels in Track A, "at least 0.5" is the paper's "signed sum of at least 0".
        """
        labels = self.voter_labels(scores)
        given = labels[..., None] == np.arange(CLASSES[self.track])
        weight = (given * self.voter_weights[:, None]).sum(axis=-1)
        ballots = labels if self.ballots == "labels" else scores
        total = weight.sum(axis=0)
        mean = np.nansum(weight * ballots, axis=0) / np.where(total > 0, total, np.nan)
        return mean.round(9)  # so that a tie is a tie, in whatever order it was added up

    def labels(self, combined: np.ndarray) -> np.ndarray:
        """Labels for combined scores. A cell with no weight gets the emotion's commonest label."""
        cuts = self.cuts
        if self.ranks_batch:
            cuts = np.stack(
                [
                    cuts_by_rank(column[present], np.ones(present.sum()), _shares(counts))
                    for column, present, counts in zip(
                        combined.T, ~np.isnan(combined.T), self.label_counts, strict=True
                    )
                ]
            )
        majority = self.label_counts.argmax(axis=1)
        return np.where(np.isnan(combined), majority, to_labels(combined, cuts))


def votes_to_tensors(votes: dict[str, Vote]) -> dict[str, np.ndarray]:
    """Each language's vote, with its stored cut points: a new text may come alone."""
    return {f"{key}/{name}": getattr(vote, name) for key, vote in votes.items() for name in STORED}


def votes_from_tensors(tensors: dict[str, np.ndarray], track: str, ballots: str) -> dict[str, Vote]:
    return {
        language: Vote(track, ballots, **{name: tensors[f"{language}/{name}"] for name in STORED})  # type: ignore[arg-type]
        for language in sorted({key.partition("/")[0] for key in tensors})
    }


def fit_vote(track: str, settings: VoteSettings, train: Evidence, dev: Evidence) -> Vote:
    classes = CLASSES[track]
    counts = weights.label_counts(np.concatenate([train.gold, dev.gold]), classes)

    def fit_cuts(on_train: np.ndarray, on_dev: np.ndarray) -> np.ndarray:
        columns = zip(on_train.T, train.gold.T, on_dev.T, dev.gold.T, counts, strict=True)
        return np.stack([_fit_cuts(track, settings, *column) for column in columns])

    voter_cuts = np.stack([fit_cuts(*pair) for pair in zip(train.scores, dev.scores, strict=True)])
    on_train, on_dev = (to_labels(part.scores, voter_cuts[:, None]) for part in (train, dev))
    dev_scores = np.array([macro(METRIC[track](dev.gold, labels)) for labels in on_dev])

    voter_weights = np.zeros((len(dev_scores), *counts.shape))
    for voter in np.flatnonzero(weights.eligible(dev_scores, settings.margin)):
        voter_weights[voter] = 1
        if "accuracy" in settings.weights:
            voter_weights[voter] *= weights.accuracy(dev_scores[voter])
        if "similarity" in settings.weights:
            voter_weights[voter] *= weights.similarity(on_train[voter], on_dev[voter], classes)
        if "balance" in settings.weights and track == "a":
            voter_weights[voter] *= weights.balance(dev.gold, on_dev[voter])

    if "fit" in settings.weights:
        scores = np.concatenate([train.scores, dev.scores], axis=1)
        fits = weights.fit(np.concatenate([train.gold, dev.gold]), scores)
        if (fitted := voter_weights * fits[:, None, None]).any():  # on tiny data, none may fit
            voter_weights = fitted

    ranks_batch = track == "b" and settings.intensity_cuts == "batch"
    vote = Vote(
        track, settings.ballots, voter_cuts, voter_weights, counts, np.empty(0), ranks_batch
    )
    if track == "a" and settings.threshold is not None:
        return replace(vote, cuts=np.full((len(counts), 1), settings.threshold))
    # A train row that only some voters scored is a different mixture from the test rows.
    voting = voter_weights.any(axis=(1, 2))
    partial = np.isnan(train.scores[voting]).any(axis=0)
    on_train = np.where(partial, np.nan, vote.combine(train.scores))
    return replace(vote, cuts=fit_cuts(on_train, vote.combine(dev.scores)))


def _fit_cuts(
    track: str,
    settings: VoteSettings,
    train_scores: np.ndarray,
    train_gold: np.ndarray,
    dev_scores: np.ndarray,
    dev_gold: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """One emotion's cut points.

    Dev scores are made as test scores are, by the mean of the fold models. Out-of-fold scores
    spread wider, so however many there are, they count for at most `train_rows` dev rows.
    """
    in_train, in_dev = ~np.isnan(train_scores + train_gold), ~np.isnan(dev_scores + dev_gold)
    scores = np.concatenate([train_scores[in_train], dev_scores[in_dev]])
    train_weight = settings.train_rows / max(in_train.sum(), settings.train_rows)
    row_weights = np.repeat([train_weight, 1], [in_train.sum(), in_dev.sum()])
    gold = np.concatenate([train_gold[in_train], dev_gold[in_dev]])
    if track == "b" and settings.intensity_cuts == "tuned" and (gold > 0).sum() >= FEW_POSITIVES:
        return best_intensity_cuts(scores, row_weights, gold, _shares(counts))
    if track == "b" or gold.sum() < FEW_POSITIVES:
        return cuts_by_rank(scores, row_weights, _shares(counts))
    return best_threshold(scores, row_weights, gold, settings.smoothing)


def _shares(counts: np.ndarray) -> np.ndarray:
    """The share of labels that are at least 1, at least 2 and at least 3."""
    return 1 - counts.cumsum()[:-1] / max(counts.sum(), 1)
