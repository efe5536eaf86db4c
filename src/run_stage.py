"""Run one DVC stage: python src/run_stage.py STAGE [ARGUMENT ...]

Python puts this file's folder first on its path. So a stage runs the code of its own
workspace, also under `dvc exp run --temp`, whichever emovote is installed.
"""

import sys
from importlib import import_module

from emovote.runtime.collector import quick_start_and_exit
from emovote.runtime.errors import plain_errors
from emovote.runtime.timings import timed

if __name__ == "__main__":
    stage, *arguments = sys.argv[1:]
    with plain_errors(training=True), timed(sys.argv[1:]):
        with quick_start_and_exit():
            code = import_module(f"emovote.pipeline.{stage}")
        code.main(*arguments)
