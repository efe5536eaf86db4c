"""Hold one track's vote in every language, and store it with each system's labels."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.languages import standard_code
from emovote.core.tensors import write_tensors
from emovote.ensemble import outputs
from emovote.ensemble.ballots import Ballots
from emovote.ensemble.election import cross_fitted, outcome
from emovote.ensemble.outputs import OUT_OF_REACH
from emovote.ensemble.vote import ANY_OTHER, Vote, labels_for_others, votes_to_tensors
from emovote.ensemble.vote_fitting import VoteSettings, fit_unseen_vote, fit_vote
from emovote.runtime.files import atomic_folder, write_json
from emovote.runtime.progress import progress


def hold_vote(track: str, settings: VoteSettings, voters: list[Path], target: Path) -> None:
    """`voters` are the folders of their scores."""
    ballots = Ballots(voters, track, settings.needs_words)
    emotions, one_label = tables.read_emotions(), ballots.facts.one_label

    votes, described, parts = {}, {}, defaultdict(list)
    with progress("Voting", len(emotions[track]), "languages") as bar:
        for language, own in emotions[track].items():
            train, dev, test = (ballots.of(s, track, language, own) for s in ballots.splits)
            # Cross-validated dev is train again, which would show each part its own labels.
            beside = train.evidence.take(
                np.full(len(train.rows), not ballots.facts.cross_validated)
            )
            fit = partial(fit_vote, track, settings, beside, one_label=one_label)
            vote, on_dev = cross_fitted(
                fit, dev.evidence, dev.rows["fold"].to_numpy(), dev.wordless
            )
            on_test = outcome(vote, test.evidence.scores, test.wordless)
            for name, table in (dev.tables("dev", on_dev) | test.tables("test", on_test)).items():
                parts[name].append(table)
            on_train = outcome(vote, train.evidence.scores, train.wordless)
            parts["train_scores"].append(train.tables("train", on_train)["train_scores"])
            idle = int(np.isnan(vote.combine(test.evidence.scores)).any(axis=1).sum())
            votes[language] = vote
            described[language] = _describe(vote, ballots.voters, own, idle)
            bar.update()

    named = labels_for_others(emotions[track])
    if other := _vote_for_others(settings, votes, ballots, named):
        votes[ANY_OTHER] = other
        for language in emotions.get(tables.CROSS_LINGUAL, []) if track == "a" else []:
            test = ballots.of("test", tables.CROSS_LINGUAL, language, named)
            found = outcome(other, test.evidence.scores, test.wordless)
            for name, table in test.tables("cross_lingual_test", found).items():
                parts[name].append(table)

    with atomic_folder(target) as folder:
        for name, own_tables in parts.items():
            tables.write_table(pd.concat(own_tables, ignore_index=True), folder / f"{name}.parquet")
        write_tensors(folder / outputs.VOTES, votes_to_tensors(votes))
        write_json(folder / "vote.json", described)
    if count := sum(own["test_rows_without_weight"] for own in described.values()):
        print(f"{count:,} test rows had no voter with weight, and got the commonest label.")


def _vote_for_others(
    settings: VoteSettings, votes: dict[str, Vote], ballots: Ballots, labels: list[str]
) -> Vote | None:
    """For languages that train lacks, if a member can read them."""
    left_out = ballots.left_out(labels)
    readers = np.isfinite(left_out.scores).any(axis=(1, 2))
    if not readers.any():
        return None
    if len(votes) > 1:
        return fit_unseen_vote(ballots.track, settings, left_out, ballots.facts.one_label)
    # One language keeps its own cut points. If it has no name, no text can be in another.
    ((language, own),) = votes.items()
    weights = own.voter_weights * readers[:, None, None]
    return (
        replace(own, voter_weights=weights) if standard_code(language) and weights.any() else None
    )


def _describe(vote: Vote, voters: list[str], labels: list[str], idle_rows: int) -> dict:
    weights = vote.voter_weights.mean(axis=(1, 2))
    shares = np.round(weights / (weights.sum() or 1), 4).tolist()
    cuts = np.nan_to_num(vote.thresholds, posinf=OUT_OF_REACH, neginf=-OUT_OF_REACH).round(4)
    return {
        "share_of_weight": dict(zip(voters, shares, strict=True)),
        "cut_points": dict(zip(labels, cuts.tolist(), strict=True)),
        "test_rows_without_weight": idle_rows,
    }
