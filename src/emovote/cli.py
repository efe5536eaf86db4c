"""The `emovote` command."""

import argparse
import os
import shlex
from pathlib import Path

from emovote.runtime.errors import EmovoteError, plain_errors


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
        help="cpu (the default), demo, lexical, tour, gpu, paper, bert or bert-tuned",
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
    init.set_defaults(run=_init)

    about = "In a workspace: the requests, tokens and cost of its API members. It asks no model."
    commands.add_parser("estimate", help=about, description=about).set_defaults(run=_estimate)

    options = parser.parse_args(arguments)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with plain_errors():
        options.run(options)


# Each command imports what it needs, so that --help is instant.
def _init(options: argparse.Namespace) -> None:
    from emovote.workspace import init_workspace

    codes = options.languages.lower().replace(",", " ").split()
    languages = None if codes == ["all"] else codes
    tracks = options.tracks.split(",") if options.tracks else None
    init_workspace(options.folder, options.profile, languages, tracks, options.data)
    print(f"Made the workspace. Next: cd {shlex.quote(str(options.folder))} && dvc repro")


def _estimate(options: argparse.Namespace) -> None:
    from emovote.estimate import describe, estimate
    from emovote.runtime.params import PARAMS, Params

    if not PARAMS.exists():
        raise EmovoteError(f"there is no {PARAMS} here. Run this in a workspace.")
    print(describe(estimate(Params())))
