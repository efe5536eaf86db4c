"""In a finished workspace: `emovote predict` with one single-threaded Dask worker, and with two.

python benchmarks/workers.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from distributed import LocalCluster
from side_by_side import take_turns

from emovote.core import tables


def predict(file, cluster):
    command = ["emovote", "predict", "--model", "model", file, "-o", file.with_stem("labelled")]
    subprocess.run(
        command, env=os.environ | {"EMOVOTE_SCHEDULER": cluster.scheduler_address}, check=True
    )


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    rows = int((sys.argv[1:] or [8192])[0])
    texts = tables.read_split("test")[["text", "language"]].drop_duplicates("text")
    start = partial(
        LocalCluster, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        start(n_workers=2) as two,
        start(n_workers=1) as one,
    ):
        file = Path(folder, "texts.csv")
        texts.sample(rows, replace=rows > len(texts), random_state=0).to_csv(file, index=False)
        sides = {"two workers": partial(predict, file, two), "one": partial(predict, file, one)}
        take_turns(f"{rows:,} rows", sides, rounds=1)
