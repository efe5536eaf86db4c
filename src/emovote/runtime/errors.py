"""Failures that a user can fix, shown as one message instead of a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class EmovoteError(Exception):
    """Bad input or a missing resource. The message names the cause and what to do."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with a message on user and system errors. Bugs keep their traceback."""
    try:
        yield
    except (EmovoteError, OSError) as error:
        sys.exit(f"emovote: {error}")
    except KeyboardInterrupt:
        print("emovote: interrupted", file=sys.stderr)
        sys.exit(130)
