"""Make a git and DVC workspace, ready for `dvc repro`."""

import argparse
import csv
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from emovote.data.own.guess import Hints

OWN_DATA = (
    "a CSV, TSV, Excel, JSON Lines or Parquet file, a folder of train, dev and test files or in "
    "the task's layout, a saved Hugging Face dataset, or hf:OWNER/NAME[:CONFIG]"
)
TABLE_KEYS = ("split", "rater", "answer", "codes", "blanks", "empty_rows", "repeats", "encoding")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="a new or empty folder")
    add("--data", default="semeval", help=f"semeval (the default), sample, {OWN_DATA}")
    profiles = "cpu (the default), large, demo, lexical, tour, gpu, paper, bert or bert-tuned"
    add("--profile", default="cpu", help=profiles)
    start = "a model's folder or hf:OWNER/NAME, whose tuned encoders to start from; for few labels"
    add("--start-from", metavar="MODEL", type=Path, help=start)
    add("--languages", metavar="eng,deu", default="all", help="codes or names; the default is all")
    tracks = "the default is all there are, but c (cross-lingual) only with all languages"
    add("--tracks", choices=["a", "b", "a,b", "a,c", "a,b,c"], metavar="a,b,c", help=tracks)
    add_hint_options(parser)


def add_hint_options(parser: argparse.ArgumentParser) -> None:
    """Those that `evaluate` has too."""
    add = parser.add_argument_group("if your table is misunderstood").add_argument
    add("--text-column", metavar="NAME", default="")
    add("--labels", metavar="A,B", default="", help="the label columns, or one column of names")
    add("--names", metavar="A,B", default="", help="the labels in a column of names")
    add("--sheet", metavar="NAME", default="", help="of a workbook")
    add_table_options(add)


def add_table_options(add: Callable[..., object]) -> None:
    """Those that `update-data` has too. Each sets the key of data.table that is its `dest`."""
    add("--split-column", dest="split", metavar="NAME", help="it says train, dev or test")
    add("--rater-column", dest="rater", metavar="NAME", help="it says who labelled the row")
    add("--answer-column", dest="answer", metavar="NAME", help="it accepts or rejects the label")
    add("--codes", metavar="1=yes,2=no", help="what the cells of label columns stand for")
    add("--blanks", choices=["zero", "unknown"], help="what a blank in a label column is")
    empty = "what rows with no label are; unfinished: long blocks are unlabelled, the rest neutral"
    add("--empty-rows", choices=["neutral", "unfinished", "unlabelled"], help=empty)
    repeats = "how a text on several rows gets its labels"
    add("--repeats", choices=["auto", "majority", "union", "keep"], help=repeats)
    add("--encoding", metavar="NAME", help="of a text file, such as cp1252; the default is a guess")


def stated_keys(options: argparse.Namespace) -> dict[str, str]:
    return {key: value for key in TABLE_KEYS if (value := getattr(options, key)) is not None}


def hints_of(options: argparse.Namespace, stated: dict[str, str]) -> "Hints":
    from emovote.data.own.guess import Hints

    labels, names = _listed(options.labels), _listed(options.names)
    return Hints(options.text_column, labels, options.sheet, names, stated)


def _listed(names: str) -> tuple[str, ...]:
    return tuple(name for name in next(csv.reader([names]), []) if name.strip())


def _languages(given: str) -> list[str] | None:
    """Spaces part them as commas do, but not within a name such as Brazilian Portuguese."""
    from emovote.core.languages import standard_code

    names = []
    for part in given.split(","):
        words = part.split()
        is_one_name = standard_code(part) and not all(map(standard_code, words))
        names += [part.strip()] if is_one_name and max(map(len, words)) > 3 else words
    return None if given.strip().lower() == "all" else names


def run(options: argparse.Namespace) -> None:
    from emovote.workspace.creating import init_workspace

    languages = _languages(options.languages)
    tracks = options.tracks.split(",") if options.tracks else None
    hints = hints_of(options, stated_keys(options))
    init_workspace(
        options.folder, options.profile, languages, tracks, options.data, hints, options.start_from
    )
    print(f"Made the workspace. Next: cd {shlex.quote(str(options.folder))} && dvc repro")
