"""Requests a second to a loopback server with 200 ms replies: one at a time, and 32 at a time."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from emovote.prompting.account import Account, Limits, Price
from emovote.prompting.api import ApiBackend
from emovote.prompting.backend import Question
from emovote.prompting.cache import ReplyCache
from emovote.prompting.chat import Chat
from emovote.prompting.endpoint import Endpoint

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from chat_server import ChatServer

REPLIES_IN_A_ROW = 20


def rate(address, concurrency):
    """Through the whole back end, with an empty cache on disk."""
    questions = [
        Question("Rate {emotions}. {format}", (), f"text {n}", ("fear", "joy"), 3)
        for n in range(REPLIES_IN_A_ROW * concurrency)
    ]
    endpoint = Endpoint(address=address, model="m", key_variable=None)
    account = Account(Limits(concurrency=concurrency), Price(model="m", input=0, output=0), "")
    with tempfile.TemporaryDirectory() as folder:
        backend = ApiBackend(Chat(endpoint, account, ReplyCache(Path(folder, "replies"))))
        start = time.perf_counter()
        backend.answer(questions, max_missing=0)
        return len(questions) / (time.perf_counter() - start)


if __name__ == "__main__":
    with ChatServer(delay=0.2) as server:
        runs = [(rate(server.address, 1), rate(server.address, 32)) for _ in range(3)]
    one, many = map(statistics.median, zip(*runs, strict=True))
    print(f"One at a time {one:.1f}/s, 32 at a time {many:.1f}/s: {many / one:.1f}x")
