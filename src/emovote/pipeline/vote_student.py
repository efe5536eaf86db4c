"""Weight a student's network and the n-grams, and fit their cut points, in every track."""

from emovote.core import tables
from emovote.core.params import Params
from emovote.ensemble.holding import hold_vote
from emovote.ensemble.vote_fitting import VoteSettings
from emovote.student import places


def main(name: str) -> None:
    params = Params()
    settings = params.get(f"votes.{places.VOTE_RECIPE}", VoteSettings)
    voters = {
        own: tables.MEMBER_SCORES / own for own in params.get("run.members.lexical", list[str])
    }
    voters[name] = places.scores(name)
    for track in tables.read_emotions().keys() & tables.TRAINED_TRACKS:
        target = places.results(name).predictions / track
        hold_vote(track, settings, [voters[own] for own in sorted(voters)], target)
