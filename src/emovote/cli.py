"""The `emovote` command."""

import argparse
import shlex
from pathlib import Path

from emovote.runtime.errors import plain_errors


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="emovote", description="Detect the emotions that people perceive in text."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    about = "Make a new git and DVC workspace, ready for `dvc repro` and `dvc exp run`."
    init = commands.add_parser("init", help=about, description=about)
    init.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    init.add_argument(
        "--profile",
        default="cpu",
        help="cpu (the default), demo, lexical, tour, gpu, bert or bert-tuned",
    )
    init.add_argument("--languages", metavar="eng,deu", default="all", help="the default is all")
    init.add_argument(
        "--data",
        metavar="SOURCE",
        default="semeval",
        help="semeval (the default), sample, or a folder in the task's layout",
    )
    init.add_argument(
        "--tracks",
        choices=["a", "b", "a,b"],
        metavar="a,b",
        help="the default is all that the data has",
    )
    options = parser.parse_args(arguments)

    with plain_errors():
        from emovote.workspace import init_workspace  # here, so that --help is instant

        codes = options.languages.lower().replace(",", " ").split()
        languages = None if codes == ["all"] else codes
        tracks = options.tracks.split(",") if options.tracks else None
        init_workspace(options.folder, options.profile, languages, tracks, options.data)
    print(f"Made the workspace. Next: cd {shlex.quote(str(options.folder))} && dvc repro")
