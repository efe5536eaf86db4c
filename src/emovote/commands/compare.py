"""In a workspace: one table of experiments, branches or commits, against a baseline."""

import argparse
from pathlib import Path

from emovote.runtime.errors import EmovoteError, require_for_training

FORMATS = {".md": "markdown", ".csv": "csv", ".tex": "latex"}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = (
        "an experiment, a pattern such as 'alpha-*', a branch, a commit or `workspace`. The first "
        "of several is the baseline. The default is the current commit and its experiments"
    )
    add("names", metavar="NAME", nargs="*", help=names)
    add("--baseline", metavar="NAME", help="what the others are compared with")
    add("--test", action="store_true", help="add the test scores, once you have chosen on dev")
    add("--by-language", action="store_true", help="add a row for each language")
    add("--languages", metavar="eng,deu", default="", help="score only these")
    add("--format", choices=FORMATS.values(), help="the default is markdown, or OUT's ending")
    endings = ".md, .csv or .tex; the default is to print"
    add("-o", "--output", metavar="OUT", type=Path, help=endings)


def run(options: argparse.Namespace) -> None:
    form = options.format or (
        FORMATS.get(options.output.suffix.lower()) if options.output else "markdown"
    )
    if not form:
        raise EmovoteError(f"{options.output} should end in .md, .csv or .tex, or give --format.")
    if options.output and options.output.is_dir():
        raise EmovoteError(f"{options.output} is a folder. Name a file.")
    require_for_training("dvc")
    from emovote.comparing.choosing import choose_runs
    from emovote.comparing.comparison import compare
    from emovote.comparing.formats import WRITERS
    from emovote.comparing.revisions import Repository
    from emovote.runtime.files import write_text

    repository = Repository()
    comparison = compare(
        repository,
        choose_runs(repository, options.names, options.baseline),
        splits=["dev", "test"] if options.test else ["dev"],
        languages=options.languages.replace(",", " ").split(),
        by_language=options.by_language,
    )
    text = WRITERS[form](comparison)
    if options.output:
        write_text(options.output, text)
    else:
        print(text, end="")
