"""Failures that a user can fix, shown as one message instead of a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from emovote.runtime.extras import install_advice


class EmovoteError(Exception):
    """Bad input or a missing resource. The message names the cause and what to do."""


@contextmanager
def plain_errors(training: bool = False) -> Iterator[None]:
    """Exit with a message on user and system errors. Bugs keep their traceback."""
    try:
        with missing_packages_explained(training):
            yield
    except (EmovoteError, OSError) as error:
        sys.exit(f"emovote: {error}")
    except KeyboardInterrupt:
        print("emovote: interrupted", file=sys.stderr)
        sys.exit(130)


@contextmanager
def missing_packages_explained(training: bool = False) -> Iterator[None]:
    """Name the install command when a package of an extra fails to import.

    With `training` it is the `train` extra's, so that the user need not install twice.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        if advice := install_advice(error.name or "", training):
            raise EmovoteError(advice) from error
        raise


def require_for_training(*modules: str) -> None:
    """Stop now if a module that is needed later is missing. Nothing is imported."""
    with missing_packages_explained(training=True):
        for module in modules:
            if not find_spec(module):
                raise ModuleNotFoundError(f"No module named {module!r}", name=module)
