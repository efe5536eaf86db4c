"""Experiments, branches, remotes and failures, with real DVC and no git identity."""

import json
import shutil
import sys

import pytest
from helpers import ROOT, read_params, read_rows, run, set_params, write_rows
from workspaces import append, commit, repro, submission, summary


@pytest.fixture(scope="module")
def switched(finished, tmp_path_factory):
    """After an experiment with a profile that has no stackers."""
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("switched") / "workspace")
    run(folder, "dvc", "exp", "run", "-S", "run=${profiles.lexical}")
    return folder


def changed_metrics(folder, *revisions):
    diff = json.loads(run(folder, "dvc", "metrics", "diff", "--json", *revisions))
    return diff.get("metrics/summary.json", {})


def test_the_commands_that_make_demo_prints_work(finished, tmp_path):
    shutil.copytree(finished, tmp_path / "demo")
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    printed = run(tmp_path, "make", "--no-print-directory", "--assume-old", "install", "demo")
    assert str(summary(finished)["a"]["test"]) in printed
    commands = printed.split("what it changed:\n")[1].split("\n\n")[0]
    assert printed.splitlines()[-1].startswith("I am so happy that you came!,")
    assert "metrics/summary.json  b.dev" in run(tmp_path, "sh", "-e", "-c", commands)


def test_an_experiment_can_switch_the_profile(switched):
    assert read_params(switched)["run"]["stackers"] == []
    assert "polynomial" not in (switched / "metrics/scores.csv").read_text("utf-8")


def test_temporary_and_queued_experiments_run_their_own_code(workspace, finished):
    experiment = ["dvc", "exp", "run", "evaluate"]
    run(workspace, *experiment, "--temp", "-n", "temp", "-S", "models.lexical.ngrams.alpha=2e-5")
    assert changed_metrics(workspace, "HEAD", "temp")["a.dev"]["diff"] != 0

    # The edit is queued and then undone, so only the experiment's own copy has it.
    append(workspace / "src/emovote/reporting/tables.py", "summary = lambda _: {'a': {'dev': 7}}\n")
    run(workspace, *experiment, "--queue", "-n", "queued", "-S", "votes.default.margin=0")
    run(workspace, "git", "reset", "--hard")
    run(workspace, "dvc", "exp", "run", "--run-all")
    assert changed_metrics(workspace, "HEAD", "queued")["a.dev"]["new"] == 7
    assert summary(workspace) == summary(finished)


def test_metrics_diff_compares_two_branches(workspace, finished):
    run(workspace, "git", "branch", "before")
    run(workspace, "git", "switch", "--create", "after")
    set_params(workspace, {"run.vote_recipe": "paper"})
    repro(workspace, "evaluate")
    commit(workspace)
    change = changed_metrics(workspace, "before", "after")["b.dev"]
    assert (change["old"], change["new"]) == (
        summary(finished)["b"]["dev"],
        summary(workspace)["b"]["dev"],
    )


def test_a_fresh_clone_pulls_everything_and_runs_no_stage(switched, tmp_path):
    # The scores that its former stacker left must not matter.
    workspace = shutil.copytree(switched, tmp_path / "workspace")
    run(workspace, "dvc", "remote", "add", "--default", "folder", tmp_path / "remote")
    commit(workspace)
    run(workspace, "dvc", "push")
    run(tmp_path, "git", "clone", "--config", "core.autocrlf=true", workspace, "clone")
    run(tmp_path / "clone", "dvc", "pull")
    assert repro(tmp_path / "clone") == set()
    assert submission(tmp_path / "clone") == submission(workspace)


def test_unlabelled_test_files_still_get_a_submission(workspace, finished):
    for path in workspace.glob("data/sources/own/*/test/*.csv"):
        write_rows(path, [row[:2] for row in read_rows(path)])
    repro(workspace)
    assert submission(workspace) == submission(finished)
    assert summary(workspace) == {track: {"dev": summary(finished)[track]["dev"]} for track in "ab"}


def stops_with(folder):
    """The one message of a run that fails before any training."""
    printed = run(folder, "dvc", "repro", succeeds=False)
    assert "Running stage 'train" not in printed
    (message,) = [line for line in printed.splitlines() if line.startswith("emovote: ")]
    return message


def test_a_misspelt_parameter_stops_the_run_before_any_training(workspace):
    set_params(workspace, {"models.lexical.ngrams.alpha": 5, "votes.default.marjin": 0})
    assert "votes.default.marjin is not a known parameter" in stops_with(workspace)


def test_a_label_out_of_range_stops_every_run_until_it_is_fixed(workspace, finished):
    path = workspace / "data/sources/own/track_b/train/deu.csv"
    original = path.read_bytes()
    append(path, "new,ein Text,0,0,0,4,0,0\n")
    for _ in range(2):
        assert "track_b/train/deu.csv, line 102, column joy: '4' is not 0 to 3" in stops_with(
            workspace
        )
    assert not (workspace / "data/splits").exists()
    path.write_bytes(original)
    repro(workspace, "submit")
    assert submission(workspace) == submission(finished)
