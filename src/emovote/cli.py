"""The `emovote` command. Each subcommand imports what it needs, so that --help is instant."""

import argparse
import csv
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from emovote.data.formats.names import FORMATS, LINES
from emovote.runtime.errors import EmovoteError, plain_errors

OWN_DATA = (
    "a CSV, TSV, Excel, JSON Lines or Parquet file, a folder of train, dev and test files or in "
    "the task's layout, a saved Hugging Face dataset, or hf:OWNER/NAME[:CONFIG]"
)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="emovote", description="Detect the emotions that people perceive in text."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, run: Callable, about: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=about, description=about)
        own.set_defaults(run=run)
        return own

    _init_options(command("init", _init, "Make a git and DVC workspace, ready for `dvc repro`."))
    update = command("update-data", _update, "In a workspace: replace its copy of your data.")
    update.add_argument("data", metavar="PATH", help=OWN_DATA)
    command("estimate", _estimate, "In a workspace: what its API members will cost. It is free.")
    command("download", _download, "In a workspace: get its data and base models, to run offline.")
    _predict_options(command("predict", _predict, "Label new text with an exported model."))

    options = parser.parse_args(arguments)
    with plain_errors():
        options.run(options)


def _init_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="a new or empty folder")
    add("--data", default="semeval", help=f"semeval (the default), sample, {OWN_DATA}")
    profiles = "cpu (the default), demo, lexical, tour, gpu, paper, bert or bert-tuned"
    add("--profile", default="cpu", help=profiles)
    add("--languages", metavar="eng,deu", default="all", help="the default is all")
    add("--tracks", choices=["a", "b", "a,b"], metavar="a,b", help="the default is all there are")
    add = parser.add_argument_group("if your table is misunderstood").add_argument
    add("--text-column", metavar="NAME", default="")
    add("--labels", metavar="A,B", default="", help="the label columns, or one column of names")
    add("--sheet", metavar="NAME", default="", help="of a workbook")


def _init(options: argparse.Namespace) -> None:
    from emovote.data.own.guess import Hints
    from emovote.workspace import init_workspace

    codes = options.languages.lower().replace(",", " ").split()
    languages = None if codes == ["all"] else codes
    tracks = options.tracks.split(",") if options.tracks else None
    labels = tuple(name for name in next(csv.reader([options.labels]), []) if name.strip())
    hints = Hints(options.text_column, labels, options.sheet)
    init_workspace(options.folder, options.profile, languages, tracks, options.data, hints)
    print(f"Made the workspace. Next: cd {shlex.quote(str(options.folder))} && dvc repro")


def _update(options: argparse.Namespace) -> None:
    from emovote.own_data import update_data

    update_data(options.data)
    print("Updated the data. Next: dvc repro")


def _estimate(options: argparse.Namespace) -> None:
    from emovote.estimate import describe, estimate
    from emovote.runtime.params import Params

    print(describe(estimate(Params())))


def _download(options: argparse.Namespace) -> None:
    from emovote.download import download
    from emovote.runtime.params import Params

    download(Params())
    print("With no internet, run: HF_HUB_OFFLINE=1 dvc repro")


def _predict_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("file", metavar="FILE", nargs="?", help="a table or a .txt; the default is standard input")
    add("--text", help="one text, instead of a file")
    add = parser.add_argument
    add("--model", metavar="DIR", type=Path, required=True, help="a workspace's model/ folder")
    endings = ".csv, .tsv, .jsonl, .xlsx or .parquet"
    add("-o", "--output", metavar="OUT", type=Path, help=f"{endings}; the default is to print")
    add("--track", choices=["a", "b"], help="a is present or not (the default), b is 0 to 3")
    add("--scores", action="store_true", help="add the vote's score for each label")
    add("--prefix", default="", help="for the names of the new columns")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--language", metavar="deu", help="the default is to tell it from each text")
    add("--language-column", metavar="NAME", help="the default is language, lang or locale")
    add = parser.add_argument_group("the input").add_argument
    add("--text-column", metavar="NAME")
    add("--sheet", metavar="NAME", default="", help="of a workbook")
    add("--format", choices=[*FORMATS, LINES], metavar="csv", help="or lines: one text a line")
    add = parser.add_argument_group("a model with an API member").add_argument
    allow = "let it send your texts there, with the key in that environment variable, or none"
    add("--allow-api", metavar="ADDRESS=VARIABLE", action="append", default=[], help=allow)
    add("--spending-cap", metavar="DOLLARS", type=float, help="for each member; the default is 20")


def _predict(options: argparse.Namespace) -> None:
    if options.text is None and options.file is None:
        if sys.stdin.isatty():
            raise EmovoteError('give a FILE, or --text "...", or pipe texts in.')
        options.file = "-"
    from emovote.predict import predict

    predict(options)
