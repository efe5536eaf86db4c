"""Run work on the Dask cluster that EMOVOTE_SCHEDULER names, or else in this process.

A task is a process of its own that runs this very code, whatever its worker has imported before,
and gives back all its memory when it ends. Its input and result are files, so the workers must
see the same file system.
"""

import os
import pickle
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from emovote.runtime.collector import quick_start_and_exit
from emovote.runtime.errors import EmovoteError, missing_packages_explained
from emovote.runtime.progress import progress

# Those that say where things are. A worker keeps its own devices and threads.
SHARED_VARIABLES = ("DVC_ROOT", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE")
CONNECT_SECONDS = 15
WATCH_SECONDS = 5  # between looks at whether any worker is left

T = TypeVar("T")
R = TypeVar("R")


def scheduler() -> str:
    return os.environ.get("EMOVOTE_SCHEDULER", "")


def spread(
    work: Callable[[list[T]], list[R]],
    items: list[T],
    shared: Path,
    gpus: int,
    singly: bool = False,
) -> list[R]:
    """`work(items)`, with one result for each item.

    On a cluster, each worker gets a share of the items, so that it loads a model once; or they go
    out `singly`. A share may run twice, if its worker dies. `shared` is a folder for the files,
    and `gpus` is what a share needs, if workers have them.
    """
    if not scheduler() or not items:
        return work(items)
    shared.mkdir(parents=True, exist_ok=True)
    with _connect() as client, tempfile.TemporaryDirectory(".partial", dir=shared) as folder:
        workers, resources = _suitable_workers(client, gpus)
        shares = len(items) if singly else min(workers, len(items))
        jobs = [Path(folder, f"{share}").resolve() for share in range(shares)]
        for share, job in enumerate(jobs):
            job.write_bytes(pickle.dumps((work, items[share::shares])))
        _run_all(client, jobs, resources)
        results = [pickle.loads(job.with_suffix(".result").read_bytes()) for job in jobs]
    return [results[place % shares][place // shares] for place in range(len(items))]


def _connect() -> Any:
    with missing_packages_explained():
        from distributed import Client
    try:
        return Client(scheduler(), timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise EmovoteError(f"no Dask scheduler answers at {scheduler()}: {error}") from error


def _wait_for_workers(client: Any, gpus: int = 0) -> list[float]:
    """Each worker's GPUs, once one has `gpus`. Its job may be queued, or have reached its limit."""
    said = False
    while True:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        held = [worker["resources"].get("GPU", 0) for worker in workers]
        if max(held, default=-1) >= gpus:
            return held
        if not said:
            said, which = True, " with enough GPUs" * bool(held)
            print(
                f"The cluster at {scheduler()} has no workers{which}. Waiting for one to join. "
                "To run here instead, stop this and unset EMOVOTE_SCHEDULER.",
                file=sys.stderr,
            )
        time.sleep(0.5)


def _as_completed(client: Any, futures: list[Any], gpus: int) -> Iterator[Any]:
    from distributed import wait

    while futures:
        with suppress(TimeoutError):
            wait(futures, WATCH_SECONDS, "FIRST_COMPLETED")
        if done := [future for future in futures if future.done()]:
            yield from done
            futures = [future for future in futures if future not in done]
        else:
            _wait_for_workers(client, gpus)


def _suitable_workers(client: Any, gpus: int) -> tuple[int, dict[str, int]]:
    held = _wait_for_workers(client)
    if not gpus or not any(held):
        return len(held), {}
    if gpus > max(held):
        raise EmovoteError(f"processes is {gpus}, but no worker has over {max(held):g} GPUs.")
    return sum(own >= gpus for own in held), {"GPU": gpus}


def _run_all(client: Any, jobs: list[Path], resources: dict[str, int]) -> None:
    variables = {name: os.environ[name] for name in SHARED_VARIABLES if name in os.environ}
    variables["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])
    here = str(Path.cwd())

    # Defined here, it travels whole, so that neither scheduler nor worker imports any emovote.
    def launch(job: str, key: str) -> str:
        import os
        import subprocess
        import sys
        from pathlib import Path

        import distributed

        if not Path(job).exists():
            return f"a worker cannot see {job}. Workers need the same file system."
        own_client, worker = distributed.get_client(), distributed.get_worker().address
        command = [sys.executable, "-P", "-m", "emovote.runtime.cluster", job]
        # It ends itself when its input closes: if the run is called off, or this worker dies.
        with subprocess.Popen(command, cwd=here, env=os.environ | variables, stdin=-1) as process:
            # The scheduler drops a task that is cancelled, or whose client has died.
            while key in own_client.processing([worker]).get(worker, ()):
                try:
                    code = process.wait(0.5)
                except subprocess.TimeoutExpired:
                    continue
                error = Path(f"{job}.error")
                unexplained = f"a task ended with status {code}: see its worker's log."
                return (
                    "" if not code else error.read_text("utf-8") if error.exists() else unexplained
                )
        return "the run was called off."

    keys = {f"emovote-{uuid.uuid4().hex}": str(job) for job in jobs}
    # In a partial, since Dask would read an argument that equals a key as that task's result.
    futures = [
        client.submit(partial(launch, job, key), key=key, resources=resources)
        for key, job in keys.items()
    ]
    try:
        with progress("On the cluster", len(jobs), "tasks") as bar:
            for future in _as_completed(client, futures, resources.get("GPU", 0)):
                if future.status == "error":
                    raise EmovoteError(f"the cluster failed: {future.exception()}")
                if problem := future.result():
                    raise EmovoteError(problem)
                bar.update()
    finally:
        client.cancel(futures)


def _run_job(job: Path) -> None:
    def end_with_the_worker() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=end_with_the_worker, daemon=True).start()
    os.environ.pop("EMOVOTE_SCHEDULER", None)
    try:
        with missing_packages_explained():
            with quick_start_and_exit():
                work, items = pickle.loads(job.read_bytes())  # which this run wrote itself
            job.with_suffix(".result").write_bytes(pickle.dumps(work(items)))
    except (EmovoteError, OSError) as error:
        job.with_suffix(".error").write_text(str(error), "utf-8")
        sys.exit(1)


if __name__ == "__main__":
    _run_job(Path(sys.argv[1]))
