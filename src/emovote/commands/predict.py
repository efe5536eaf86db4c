"""Label new text with an exported model."""

import argparse
import os
import sys
from pathlib import Path

from emovote.data.formats.names import FORMATS, LINES
from emovote.runtime.collector import quick_start_and_exit
from emovote.runtime.errors import EmovoteError

CLOSED_PIPE = 141  # the status of a program that SIGPIPE ends


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("file", metavar="FILE", nargs="?", help="a table or a .txt; the default is standard input")
    add("--text", help="one text, instead of a file")
    add = parser.add_argument
    add_model_options(parser, "a is present or not (the default), b is 0 to 3")
    endings = ".csv, .tsv, .jsonl, .xlsx or .parquet"
    add("-o", "--output", metavar="OUT", type=Path, help=f"{endings}; the default is to print")
    add("--scores", action="store_true", help="add each label's score, and the language assumed")
    add("--prefix", default="", help="for the names of the new columns")
    add("--verbatim", action="store_true", help="in CSV and TSV, put no ' before a formula")
    add = parser.add_argument_group("the input").add_argument
    add("--text-column", metavar="NAME")
    add("--sheet", metavar="NAME", default="", help="of a workbook")
    add("--encoding", metavar="cp1252", default="", help="of a text file; the default is to guess")
    lines = "or lines: one text a line, which from a pipe is answered as it arrives"
    add("--format", choices=[*FORMATS, LINES], metavar="csv", help=lines)


def add_model_options(
    parser: argparse.ArgumentParser, about_track: str, tables: bool = True
) -> None:
    """Those that `evaluate` and `serve` have too."""
    add = parser.add_argument
    where = "a workspace's model/ folder, or hf:OWNER/NAME[@REVISION] on the Hub"
    add("--model", metavar="DIR", type=Path, required=True, help=where)
    add("--track", choices=["a", "b"], help=about_track)
    moved = "give a label from this probability on; for all labels, or as joy=0.3 for one"
    add("--threshold", metavar="0.3", action="append", default=[], help=moved)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--language", metavar="de", help="a code or name; the default is to tell from each text")
    if tables:
        add("--language-column", metavar="NAME", help="the default is language, lang or locale")
    add = parser.add_argument_group("a model with an API member").add_argument
    allow = "let it send your texts there, with the key in that environment variable, or none"
    add(
        "--allow-api",
        metavar="ADDRESS=VARIABLE",
        type=_api,
        action="append",
        default=[],
        help=allow,
    )
    add("--spending-cap", metavar="DOLLARS", type=float, help="for each member; the default is 20")


def _api(entry: str) -> tuple[str, str]:
    return entry.rpartition("=")[::2]


def run(options: argparse.Namespace) -> None:
    if options.text is None and options.file is None:
        if sys.stdin.isatty() and options.format != LINES:
            raise EmovoteError('give a FILE, or --text "...", or pipe texts in.')
        options.file = "-"
    with quick_start_and_exit():
        from emovote.labelling.files import predict

    try:
        predict(options)
    except BrokenPipeError:  # as after `| head`. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(CLOSED_PIPE)
