"""How long each stage took when it last ran here. It varies, so it is no stage's output."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TIMINGS = Path(".cache/timings")


@contextmanager
def timed(command: list[str]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    with suppress(OSError):  # no reason to fail a stage that has done its work
        TIMINGS.mkdir(parents=True, exist_ok=True)
        (TIMINGS / " ".join(command)).write_text(f"{time.perf_counter() - start:.1f}")


def seconds(commands: list[str]) -> dict[str, float]:
    paths = {command: TIMINGS / command for command in commands}
    return {name: float(path.read_text() or 0) for name, path in paths.items() if path.exists()}
