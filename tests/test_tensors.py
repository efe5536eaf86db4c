import resource
import tracemalloc

import numpy as np
import pytest

from emovote.core.tensors import write_tensors

FOLDS = {f"fold{fold}": np.ones(1_000_000, np.float32) for fold in range(5)}


def test_saving_makes_no_copy_and_a_file_like_any_other(tmp_path):
    tracemalloc.start()
    write_tensors(tmp_path / "weights", FOLDS)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < FOLDS["fold0"].nbytes
    (tmp_path / "other").touch()
    assert (tmp_path / "weights").stat().st_mode == (tmp_path / "other").stat().st_mode


def test_a_full_disk_is_a_plain_error(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write"):
            write_tensors(tmp_path / "weights", FOLDS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
