"""`emovote predict` on a large file, with one single-threaded Dask worker and with two.

python benchmarks/workers.py MODEL FILE
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster


def seconds(model, file, workers):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster,
        tempfile.TemporaryDirectory() as folder,
    ):
        command = ["emovote", "predict", "--model", model, file, "-o", Path(folder, "out.csv")]
        start = time.perf_counter()
        subprocess.run(
            command, env=os.environ | {"EMOVOTE_SCHEDULER": cluster.scheduler_address}, check=True
        )
        return time.perf_counter() - start


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    one, two = (seconds(*sys.argv[1:], workers) for workers in (1, 2))
    print(f"One worker {one:.0f} s, two {two:.0f} s: {one / two:.2f}x")
