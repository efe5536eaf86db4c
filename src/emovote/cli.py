"""The `emovote` command. Each subcommand is a file in commands/, whose docstring is its help."""

import argparse
import pkgutil
from importlib import import_module

from emovote import __version__, commands
from emovote.runtime.errors import plain_errors
from emovote.workspace.finding import mention_other_version


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="emovote", description="Detect the emotions that people perceive in text."
    )
    parser.add_argument("--version", action="version", version=f"emovote {__version__}")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"emovote.commands.{name}")
        about = command.__doc__
        own = choices.add_parser(name.replace("_", "-"), help=about, description=about)
        own.set_defaults(run=command.run)
        if hasattr(command, "add_options"):
            command.add_options(own)

    options = parser.parse_args(arguments)
    with plain_errors():
        mention_other_version(options.command)
        options.run(options)
