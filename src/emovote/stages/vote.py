"""Hold one track's vote in every language, and store each system's labels."""

import numpy as np
import pandas as pd

from emovote.data import outputs, tables
from emovote.ensemble.election import Election, hold_election
from emovote.ensemble.roster import Members, member_names
from emovote.ensemble.vote import Evidence, VoteSettings
from emovote.runtime.files import atomic_folder, write_json
from emovote.runtime.params import Params
from emovote.runtime.progress import progress


def main(track: str) -> None:
    params = Params()
    settings = params.get(f"votes.{params.get('run.vote_recipe', str)}", VoteSettings)
    members = member_names(params.get("run.members", Members))
    folders = outputs.score_folders(members, params.get("run.stackers", list[str]), track)
    voters = [folder.name for folder in folders]
    splits = tables.read_splits()
    emotions, languages = tables.emotions_in(splits["train"]), tables.read_emotions()[track]
    scores = {
        s: outputs.read_scores(folders, s, rows, track, emotions) for s, rows in splits.items()
    }

    labels: dict[str, list[pd.DataFrame]] = {"dev": [], "test": []}
    outcomes = {}
    with progress("Voting", len(languages), "languages") as bar:
        for language, own in languages.items():
            rows, evidence = {}, {}
            for split, table in splits.items():
                chosen = tables.in_track(table, track) & (table["language"] == language).to_numpy()
                rows[split] = table[chosen]
                own_scores = scores[split][:, chosen][..., [emotions.index(e) for e in own]]
                evidence[split] = Evidence(own_scores, tables.values(rows[split], track, own))
            dev_part = rows["dev"]["fold"].to_numpy()
            election = hold_election(
                track,
                settings,
                evidence["train"],
                evidence["dev"],
                dev_part,
                evidence["test"].scores,
            )
            for split, by_system in (("dev", election.dev_labels), ("test", election.test_labels)):
                for system, given in zip([*voters, outputs.VOTE], by_system, strict=True):
                    table = tables.values_table(rows[split]["id"], {track: given}, own)
                    labels[split].append(table.assign(system=system, language=language))
            outcomes[language] = _describe(election, voters)
            bar.update()

    with atomic_folder(outputs.PREDICTIONS / track) as folder:
        for split, parts in labels.items():
            tables.write_table(pd.concat(parts, ignore_index=True), folder / f"{split}.parquet")
        write_json(folder / "vote.json", outcomes)
    if count := sum(outcome["test_rows_without_weight"] for outcome in outcomes.values()):
        print(f"{count:,} test rows had no voter with weight, and got the commonest label.")


def _describe(election: Election, voters: list[str]) -> dict:
    weights = election.vote.voter_weights.mean(axis=(1, 2))
    shares = np.round(weights / (weights.sum() or 1), 4).tolist()
    return {
        "share_of_weight": dict(zip(voters, shares, strict=True)),
        "test_rows_without_weight": election.test_rows_without_weight,
    }
