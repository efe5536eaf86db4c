"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import FORMAT_1, fit, read_rows, run, write_rows

from emovote.cli import main
from emovote.members.inference import shards
from emovote.runtime.cluster import spread
from emovote.runtime.errors import EmovoteError


@pytest.fixture(scope="module")
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, resources={"GPU": 1}, **local) as running:
        yield running


@pytest.fixture
def join(cluster, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with Client(cluster) as client:
        client.wait_for_workers(2)
    return lambda: monkeypatch.setenv("EMOVOTE_SCHEDULER", cluster.scheduler_address)


def tasks():
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            found += [process] * ("emovote.runtime.cluster" in process.cmdline())
        except psutil.Error:
            continue
    return found


def test_folds_and_shards_equal_those_in_process_though_a_worker_is_killed(
    join, make, train, tmp_path, monkeypatch
):
    here, there = (make("encoder", folds=2, epochs=6, patience=6) for _ in range(2))
    expected = fit(here, train)
    here.save(tmp_path / "saved")
    monkeypatch.setattr(shards, "SHARD_ROWS", 50)
    scores = shards.score_and_probe(here, "encoder", tmp_path / "saved", train, "xy")
    np.testing.assert_allclose(scores[0], here.score(train), atol=1e-3)
    killed = []

    def kill_a_worker():
        while not list(tmp_path.glob("checkpoints/fold*.pt")):
            time.sleep(0.005)
        killed.append(tasks()[0])
        os.kill(killed[0].ppid(), signal.SIGKILL)

    join()
    threading.Thread(target=kill_a_worker, daemon=True).start()
    np.testing.assert_array_equal(there.fit(train, 0, tmp_path / "checkpoints"), expected)
    np.testing.assert_equal(there.tensors, here.tensors)
    assert killed
    assert not tasks()
    np.testing.assert_equal(
        shards.score_and_probe(here, "encoder", tmp_path / "saved", train, "xy"), scores
    )


def test_predict_gives_the_same_file(join, tmp_path, capsys):
    write_rows(
        tmp_path / "in.csv", [["text"], *([f"so {n % 7 * 'very '}sad {n}"] for n in range(9000))]
    )
    command = ["predict", "--model", str(FORMAT_1), "in.csv", "--scores", "-o"]
    main([*command, "here.csv"])
    join()
    main([*command, "there.csv"])
    assert "On the cluster" in capsys.readouterr().err
    assert read_rows(Path("there.csv")) == read_rows(Path("here.csv"))


def test_workers_run_the_workspaces_code_and_pass_its_errors_on(join, workspace):
    with (workspace / "src/emovote/members/kinds/lexical.py").open("a") as file:
        file.write(
            "def fold(_):\n    import sys, emovote\n    raise emovote.EmovoteError(sys.argv)\n"
        )
    join()
    printed = run(
        workspace, "python", "src/run_stage.py", "infer", "lexical", "ngrams", succeeds=False
    )
    assert f"emovote: ['{workspace}/src/emovote/runtime/cluster.py'" in printed


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_failed_task_calls_off_the_others(join, tmp_path):
    join()
    with pytest.raises(EmovoteError, match="a task ended with status 1"):
        spread(partial(sorted, key=time.sleep), [300, "no number"], tmp_path, gpus=0)
    wait_until(lambda: not tasks())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_task(join, stop):
    join()
    program = (
        "import functools, pathlib, signal, time; from emovote.runtime.cluster import spread;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # a background job ignores it
        "spread(functools.partial(sorted, key=time.sleep), [300, 300], pathlib.Path(), 0)"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            wait_until(lambda: len(tasks()) == 2)
        finally:
            process.send_signal(stop)
    wait_until(lambda: not tasks())


def test_too_few_gpus_are_named(join, tmp_path):
    join()
    with pytest.raises(EmovoteError, match="processes is 2, but no worker has over 1 GPUs"):
        spread(sorted, [1], tmp_path, gpus=2)


def test_a_cluster_with_no_workers_says_so_and_goes_on_with_the_next(tmp_path, monkeypatch, capsys):
    """At the start, and again when its one worker has reached its time limit."""
    said = []

    def when_it_has_said_so(times):
        wait_until(
            lambda: (
                said.append(capsys.readouterr().err) or "".join(said).count("no workers") == times
            )
        )

    def come_and_go():
        when_it_has_said_so(1)
        empty.scale(1)
        wait_until(tasks)
        empty.scale(0)
        when_it_has_said_so(2)
        empty.scale(1)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, **local) as empty:
        monkeypatch.setenv("EMOVOTE_SCHEDULER", empty.scheduler_address)
        monkeypatch.setattr("emovote.runtime.cluster.WATCH_SECONDS", 0.1)
        threading.Thread(target=come_and_go, daemon=True).start()
        assert spread(partial(sorted, key=time.sleep), [3], tmp_path, gpus=0) == [3]
    assert "".join(said).count("has no workers. Waiting") == 2
