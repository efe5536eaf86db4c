"""Real DVC workspaces for the tests: one is run through, and each test gets a copy."""

import json
import re

from helpers import SAMPLE, read_params, run, set_params


def repro(folder, *targets):
    """The stages that ran."""
    return set(re.findall(r"Running stage '(.+)'", run(folder, "dvc", "repro", *targets)))


def members_in(stages):
    return {
        stage.split("@")[1] for stage in stages if stage.startswith(("train", "search", "infer"))
    }


def commit(folder):
    run(folder, "git", "add", "--all")
    run(folder, "git", "commit", "--quiet", "--message", "Results")


def summary(folder):
    return json.loads((folder / "metrics/summary.json").read_bytes())


def submission(folder):
    return [(folder / f"submission/track_{track}.zip").read_bytes() for track in "ab"]


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def trim_params(folder):
    """Drop the members that do not run. DVC parses params.yaml five times for each stage."""
    params = read_params(folder)

    def members(roster):
        return {name for names in roster["members"].values() for name in names}

    def running(entries):
        return {name: entry for name, entry in entries.items() if name in members(params["run"])}

    profiles = {
        name: roster
        for name, roster in params["profiles"].items()
        if members(roster) <= members(params["run"])
    }
    models = {kind: running(entries) for kind, entries in params["models"].items()}
    set_params(
        folder, {"models": models, "profiles": profiles, "limits": running(params["limits"])}
    )


def make_workspace(folder, changes):
    """The sample as a user's own folder, so that DVC tracks the data too."""
    run(folder.parent, "emovote", "init", folder, "--profile", "lexical", "--data", SAMPLE)
    set_params(folder, changes)
    trim_params(folder)
    repro(folder)
    commit(folder)
    return folder
