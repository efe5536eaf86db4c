"""In a workspace: bring its code, stages and parameters up to the installed emovote."""

import argparse


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")


def run(options: argparse.Namespace) -> None:
    from emovote.workspace.upgrading.steps import upgrade

    upgrade(options.dry_run)
