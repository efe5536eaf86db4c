"""Progress bars with the time left."""

import sys

from tqdm import tqdm


def progress(description: str, total: int, unit: str, shown: bool = True) -> tqdm:
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=total >= 10_000,
        disable=not shown,
        smoothing=0.05,
        # A log file keeps every redraw, so it gets few.
        mininterval=0.2 if sys.stderr.isatty() else 30,
    )
