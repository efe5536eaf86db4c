"""Score an exported model on a labelled table."""

import argparse
import sys
from contextlib import redirect_stdout

from emovote.commands import init, predict
from emovote.runtime.collector import quick_start_and_exit


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=init.OWN_DATA)
    track = "a is present or not, b is 0 to 3; the default is b if both sides have intensities"
    predict.add_model_options(parser, track)
    rows = "of a table with splits; the default is test, or else dev"
    add("--rows", choices=["train", "dev", "test", "all"], help=rows)
    add("--json", action="store_true", help="print JSON, which has each language's labels too")
    init.add_hint_options(parser)


def run(options: argparse.Namespace) -> None:
    with quick_start_and_exit():
        from emovote.evaluating.evaluation import evaluate
        from emovote.evaluating.formats import as_json, as_text

    stated = init.stated_keys(options)
    if options.language_column:
        stated["language"] = options.language_column
    hints = init.hints_of(options, stated)
    with redirect_stdout(sys.stderr):  # what the readers print is no part of the result
        evaluation = evaluate(options, hints)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    print(as_json(evaluation) if options.json else as_text(evaluation))
