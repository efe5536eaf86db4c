"""Hold one track's vote in every language, and store it with each system's labels."""

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.core.tensors import write_tensors
from emovote.ensemble import outputs
from emovote.ensemble.election import Election, hold_election
from emovote.ensemble.roster import Members, member_names
from emovote.ensemble.vote import Evidence, VoteSettings, votes_to_tensors
from emovote.runtime.files import atomic_folder, write_json
from emovote.runtime.progress import progress


def main(track: str) -> None:
    params = Params()
    settings = params.get(f"votes.{params.get('run.vote_recipe', str)}", VoteSettings)
    members = member_names(params.get("run.members", Members))
    folders = outputs.score_folders(members, params.get("run.stackers", list[str]), track)
    voters = [folder.name for folder in folders]
    splits, languages = tables.read_splits(), tables.read_emotions()[track]
    emotions = tables.emotions_in(splits["train"])
    scores = {
        s: outputs.read_scores(folders, s, rows, track, emotions) for s, rows in splits.items()
    }

    elections, parts = {}, []
    with progress("Voting", len(languages), "languages") as bar:
        for language, own in languages.items():
            rows, evidence = {}, {}
            for split, table in splits.items():
                rows[split], evidence[split] = _select(table, scores[split], track, language, own)
            train, dev, test = evidence.values()
            election = hold_election(
                track, settings, train, dev, rows["dev"]["fold"].to_numpy(), test.scores
            )
            elections[language] = election
            parts.append(_tables(election, rows, voters, language, own))
            bar.update()

    with atomic_folder(outputs.PREDICTIONS / track) as folder:
        for name in parts[0]:
            table = pd.concat([part[name] for part in parts], ignore_index=True)
            tables.write_table(table, folder / f"{name}.parquet")
        votes = {language: election.vote for language, election in elections.items()}
        write_tensors(folder / outputs.VOTES, votes_to_tensors(votes))
        write_json(folder / "vote.json", {k: _describe(e, voters) for k, e in elections.items()})
    if count := sum(election.test_rows_without_weight for election in elections.values()):
        print(f"{count:,} test rows had no voter with weight, and got the commonest label.")


def _select(
    table: pd.DataFrame, scores: np.ndarray, track: str, language: str, own: list[str]
) -> tuple[pd.DataFrame, Evidence]:
    """One language's rows of a split, and their scores and labels for its `own` emotions."""
    chosen = tables.in_track(table, track) & (table["language"] == language).to_numpy()
    columns = [tables.emotions_in(table).index(emotion) for emotion in own]
    rows = table[chosen]
    return rows, Evidence(scores[:, chosen][..., columns], tables.values(rows, track, own))


def _tables(
    election: Election,
    rows: dict[str, pd.DataFrame],
    voters: list[str],
    language: str,
    own: list[str],
) -> dict[str, pd.DataFrame]:
    def table(split: str, system: str, values: np.ndarray) -> pd.DataFrame:
        cells = tables.values_table(rows[split]["id"], {election.vote.track: values}, own)
        return cells.assign(system=system, language=language)

    labels = {"dev": election.dev_labels, "test": election.test_labels}
    return {
        split: pd.concat(
            table(split, *pair) for pair in zip([*voters, outputs.VOTE], given, strict=True)
        )
        for split, given in labels.items()
    } | {outputs.DEV_SCORES: table("dev", outputs.VOTE, election.dev_scores)}


def _describe(election: Election, voters: list[str]) -> dict:
    weights = election.vote.voter_weights.mean(axis=(1, 2))
    shares = np.round(weights / (weights.sum() or 1), 4).tolist()
    return {
        "share_of_weight": dict(zip(voters, shares, strict=True)),
        "test_rows_without_weight": election.test_rows_without_weight,
    }
