"""In a workspace: replace its copy of your data."""

import argparse

from emovote.commands.init import OWN_DATA, add_table_options, stated_keys


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="PATH", help=OWN_DATA)
    add_table_options(parser.add_argument_group("to change data.table").add_argument)


def run(options: argparse.Namespace) -> None:
    from emovote.workspace.own_data import update_data

    update_data(options.data, stated_keys(options))
    print("Updated the data. Next: dvc repro")
