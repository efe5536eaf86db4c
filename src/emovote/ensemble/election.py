"""Label one language's dev and test rows, by every voter alone and by the vote."""

from dataclasses import dataclass

import numpy as np

from emovote.ensemble.vote import Evidence, Vote, VoteSettings, fit_vote


@dataclass(frozen=True)
class Election:
    """Labels are (systems, rows, emotions): each voter, then the vote."""

    vote: Vote
    dev_scores: np.ndarray  # (rows, emotions): the vote's
    dev_labels: np.ndarray
    test_labels: np.ndarray
    test_rows_without_weight: int


def hold_election(
    track: str,
    settings: VoteSettings,
    train: Evidence,
    dev: Evidence,
    dev_part: np.ndarray,
    test_scores: np.ndarray,
) -> Election:
    """Each part of dev is labelled with weights and cut points that were chosen without it."""
    vote = fit_vote(track, settings, train, dev)
    dev_labels = _all_labels(vote, dev.scores)
    for part in np.unique(dev_part[dev_part >= 0]):
        rows = dev_part == part
        without = fit_vote(track, settings, train, dev.take(~rows))
        dev_labels[:, rows] = _all_labels(without, dev.scores)[:, rows]
    without_weight = int(np.isnan(vote.combine(test_scores)).any(axis=1).sum())
    return Election(
        vote, vote.combine(dev.scores), dev_labels, _all_labels(vote, test_scores), without_weight
    )


def _all_labels(vote: Vote, scores: np.ndarray) -> np.ndarray:
    return np.concatenate([vote.voter_labels(scores), vote.labels(vote.combine(scores))[None]])
