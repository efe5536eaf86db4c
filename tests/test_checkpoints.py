"""Training that is cut short: in the library, then by a real kill under DVC."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, fit, read_params, run, set_params
from workspaces import append, repro, trim_params

from emovote.members.training.loop import Checkpoint
from emovote.runtime.checkpoints import checkpoint_folder, remove_finished


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("encoder", {}), ("encoder", {"rank": 4, "int8": True}), ("bert", {}), ("llm", {})],
    ids=str,
)
def test_training_cut_short_after_every_epoch_ends_like_an_unbroken_one(
    make, train, tmp_path, monkeypatch, kind, changes
):
    make = partial(make, **changes)
    unbroken = make(kind, folds=2, epochs=3)
    expected = fit(unbroken, train)
    save = Checkpoint.save

    def save_then_stop(self, path):
        save(self, path)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_stop)
    for _ in unbroken.curve:
        with pytest.raises(KeyboardInterrupt):
            make(kind, folds=2, epochs=3).fit(train, 0, tmp_path)
    resumed = make(kind, folds=2, epochs=3)
    np.testing.assert_array_equal(resumed.fit(train, 0, tmp_path), expected)
    np.testing.assert_equal(resumed.tensors, unbroken.tensors)
    assert resumed.curve == unbroken.curve


def test_a_full_disk_is_a_plain_error_and_spares_the_last_checkpoint(tmp_path):
    path, small = tmp_path / "fold0.pt", Checkpoint(curve=[{"epoch": 1}])
    small.save(path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large|disk full"):
            Checkpoint(latest={"weights": "x" * 30_000_000}).save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), Checkpoint.load(path).curve) == ([path], small.curve)


def abandon(inputs, name="member"):
    """The folder of a training that does not finish."""
    with pytest.raises(KeyboardInterrupt), checkpoint_folder(name, inputs) as folder:
        raise KeyboardInterrupt
    return folder


def test_a_folder_is_reused_only_for_the_same_inputs_and_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = abandon([b"data", b"settings"])
    assert abandon([b"data", b"settings"]) == first != abandon([b"data", b"other"])
    edited = tmp_path / "edited.py"
    edited.write_text("# other code")
    for name in [name for name in sys.modules if name.startswith("emovote.runtime")]:
        monkeypatch.setattr(sys.modules[name], "__file__", str(edited))
    assert abandon([b"data", b"settings"]) == first
    monkeypatch.setattr(sys.modules[Checkpoint.__module__], "__file__", str(edited))
    assert abandon([b"data", b"settings"]) != first


def test_finishing_removes_older_attempts_but_not_running_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    older, other_member = abandon([b"older"]), abandon([b"other"], "other")
    with checkpoint_folder("member", [b"same"]) as running:
        with checkpoint_folder("member", [b"same"]) as twin:
            assert twin != running
        assert twin.exists()  # DVC may yet fail to store the outputs
        remove_finished("member")
        assert [f.exists() for f in (older, twin, running, other_member)] == [0, 0, 1, 1]


def test_stale_locks_go_and_held_ones_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    locks = tmp_path / ".cache/locks"
    with checkpoint_folder("member", [b"running"]) as running:
        (locks / "left-by-a-kill").touch()
        remove_finished("other")
        assert [path.name for path in locks.iterdir()] == [running.name]
    abandon([b"interrupted"])
    assert not list(locks.iterdir())


def test_trainings_never_share_a_folder_while_locks_come_and_go(tmp_path, monkeypatch):
    def train(_):
        with checkpoint_folder("member", [b"same"]) as folder:
            (folder / "mine").touch(exist_ok=False)
            time.sleep(0.002)
            (folder / "mine").unlink()
        remove_finished("member")

    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(train, range(24)))
    assert not list(tmp_path.glob(".cache/locks/*"))


def test_a_temporary_experiment_spares_the_workspaces_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.chdir(ROOT)
    waiting = abandon([b"the workspace's"])
    with checkpoint_folder("member", [b"the experiment's"]):
        pass
    remove_finished("member")
    assert list(waiting.parent.iterdir()) == [waiting]


def test_the_bert_profile_resumes_after_a_kill_and_submits_from_its_one_member(
    tmp_path, tiny_model
):
    options = ["--profile", "bert", "--data", "sample", "--languages", "eng", "--tracks", "a"]
    run(tmp_path, "emovote", "init", ".", *options)
    tiny = {"model": tiny_model, "frozen_layers": 1, "epochs": 12, "patience": 12}
    entry = read_params()["models"]["bert"]["bert_paper"] | tiny | {"head_learning_rate": 0.003}
    set_params(tmp_path, {"models.bert.bert_paper": entry})
    trim_params(tmp_path)

    with subprocess.Popen(["dvc", "repro"], cwd=tmp_path, start_new_session=True) as process:
        while not list(tmp_path.glob(".cache/checkpoints/*/*/fold0.pt")):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    append(tmp_path / "src/emovote/runtime/progress.py", "# edited\n")
    assert "Resuming fold0 after epoch" in run(tmp_path, "dvc", "repro", "submit")
    assert not list(tmp_path.glob(".cache/checkpoints/*/*"))
    assert not list(tmp_path.glob(".cache/locks/*"))

    scores = tmp_path / "scores/members/bert_paper"
    assert pd.read_parquet(scores / "train.parquet")["presence_joy"].isna().all()
    labels = pd.read_parquet(tmp_path / "predictions/a/test.parquet").query("system == 'vote'")
    joy = pd.read_parquet(scores / "test.parquet")["presence_joy"]
    assert labels["presence_joy"].tolist() == (joy >= 0.4).tolist()

    weights = tmp_path / "models/bert_paper/weights.safetensors"
    resumed = weights.read_bytes()
    assert repro(tmp_path, "--force", "--single-item", "train_bert") == {"train_bert@bert_paper"}
    assert weights.read_bytes() == resumed
