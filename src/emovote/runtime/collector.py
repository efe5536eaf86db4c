"""Importing pandas or torch makes up to a million objects, which are never garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_start_and_exit() -> Iterator[None]:
    """For a short process's first imports: keep the garbage collector from searching them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        # Later imports would set off several full searches. Young garbage goes as soon as ever.
        young, middle, _ = gc.get_threshold()
        gc.set_threshold(young, middle, 100)
        atexit.register(gc.freeze)
