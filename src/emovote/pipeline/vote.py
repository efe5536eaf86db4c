"""Weight the members and stackers in one track, and label dev and test by their vote."""

from emovote.core.params import Params
from emovote.ensemble import outputs
from emovote.ensemble.holding import hold_vote
from emovote.ensemble.roster import Members, member_names
from emovote.ensemble.vote_fitting import VoteSettings


def main(track: str) -> None:
    params = Params()
    settings = params.get(f"votes.{params.get('run.vote_recipe', str)}", VoteSettings)
    members = member_names(params.get("run.members", Members))
    voters = outputs.score_folders(members, params.get("run.stackers", list[str]), track)
    hold_vote(track, settings, voters, outputs.PREDICTIONS / track)
