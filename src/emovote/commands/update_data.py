"""In a workspace: replace its copy of your data."""

import argparse

from emovote.commands.init import OWN_DATA


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="PATH", help=OWN_DATA)


def run(options: argparse.Namespace) -> None:
    from emovote.workspace.own_data import update_data

    update_data(options.data)
    print("Updated the data. Next: dvc repro")
