"""Label one language's dev and test rows, by every voter alone and by the vote."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from emovote.ensemble.vote import Vote
from emovote.ensemble.vote_fitting import Evidence


@dataclass(frozen=True)
class Outcome:
    labels: np.ndarray  # (systems, rows, emotions): each voter, then the vote
    scores: np.ndarray  # (rows, emotions): the vote's, as they are shown


def outcome(vote: Vote, scores: np.ndarray, wordless: np.ndarray) -> Outcome:
    shown, labels = vote.decide(scores, wordless)
    return Outcome(np.concatenate([vote.voter_labels(scores), labels[None]]), shown)


def cross_fitted(
    fit: Callable[[Evidence], Vote], dev: Evidence, part_of_row: np.ndarray, wordless: np.ndarray
) -> tuple[Vote, Outcome]:
    """The vote; and dev, each part of it labelled by a vote that was fitted without it."""
    vote = fit(dev)
    found = outcome(vote, dev.scores, wordless)
    for part in np.unique(part_of_row[part_of_row >= 0]):
        rows = part_of_row == part
        without = outcome(fit(dev.take(~rows)), dev.scores, wordless)
        found.labels[:, rows], found.scores[rows] = without.labels[:, rows], without.scores[rows]
    return vote, found
