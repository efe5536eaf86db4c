"""Serve an exported model over HTTP, with a page to try it on."""

import argparse

from emovote.commands import predict
from emovote.runtime.collector import quick_start_and_exit
from emovote.serving.limits import KEY_VARIABLE, QUEUE_TEXTS


def add_options(parser: argparse.ArgumentParser) -> None:
    track = "a is present or not, b is 0 to 3. This and the next two are for requests with none"
    predict.add_model_options(parser, track, tables=False)
    add = parser.add_argument_group("the server").add_argument
    add("--port", metavar="8000", type=int, default=8000, help="0 takes any free one")
    host = f"any but this machine's own needs a key in the variable {KEY_VARIABLE}"
    add("--host", metavar="127.0.0.1", default="127.0.0.1", help=host)
    queue = "while this many texts wait, requests get 429"
    add("--max-queue", metavar=str(QUEUE_TEXTS), type=int, default=QUEUE_TEXTS, help=queue)


def run(options: argparse.Namespace) -> None:
    with quick_start_and_exit():
        from emovote.serving.server import serve

    serve(options)
