"""Make a git and DVC workspace, ready for `dvc repro`."""

import argparse
import csv
import shlex
from pathlib import Path

OWN_DATA = (
    "a CSV, TSV, Excel, JSON Lines or Parquet file, a folder of train, dev and test files or in "
    "the task's layout, a saved Hugging Face dataset, or hf:OWNER/NAME[:CONFIG]"
)


def add_options(parser: argparse.ArgumentParser) -> None:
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


def run(options: argparse.Namespace) -> None:
    from emovote.data.own.guess import Hints
    from emovote.workspace.creating import init_workspace

    codes = options.languages.lower().replace(",", " ").split()
    languages = None if codes == ["all"] else codes
    tracks = options.tracks.split(",") if options.tracks else None
    labels = tuple(name for name in next(csv.reader([options.labels]), []) if name.strip())
    hints = Hints(options.text_column, labels, options.sheet)
    init_workspace(options.folder, options.profile, languages, tracks, options.data, hints)
    print(f"Made the workspace. Next: cd {shlex.quote(str(options.folder))} && dvc repro")
