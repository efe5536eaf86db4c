"""Progress bars with the time left, and notes along the way."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_quiet = ContextVar("quiet", default=False)


@contextmanager
def quiet() -> Iterator[None]:
    """For a caller that shows progress of its own."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def note(message: str) -> None:
    if not _quiet.get():
        print(message, file=sys.stderr)


def progress(description: str, total: int, unit: str, shown: bool = True) -> "tqdm":
    from tqdm import tqdm  # here, since many stages show no bar

    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=total >= 10_000,
        disable=not shown or _quiet.get(),
        smoothing=0.05,
        # A log file keeps every redraw, so it gets few.
        mininterval=0.2 if sys.stderr.isatty() else 30,
    )
