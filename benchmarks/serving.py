"""In a finished `cpu` workspace with the student `small`: `emovote serve`, beside FastAPI around
the tuned `pipeline` of labelling.py. 32 clients each send one text a request, on the same cores.

python benchmarks/serving.py [MODEL]
"""

import asyncio
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np

from emovote.core import tables
from emovote.serving.limits import KEY_VARIABLE

CLIENTS, SECONDS, ROUNDS = 32, 8, 3
LONGEST_WAIT = 60
LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def serve_the_pipeline():
    """Both usual ways: one request at a time, and in FastAPI's threads."""
    import pandas as pd
    import uvicorn
    from fastapi import FastAPI
    from labelling import base, pipeline
    from pydantic import BaseModel

    class Body(BaseModel):
        inputs: str

    app, label = FastAPI(), pipeline(base.dtype)

    @app.post("/threads")
    def in_threads(body: Body):
        return label({"text": pd.Series([body.inputs])})

    @app.post("/")
    async def in_turn(body: Body):
        return in_threads(body)

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr)
    config = uvicorn.Config(app, log_level="critical", timeout_keep_alive=LONGEST_WAIT)
    uvicorn.Server(config).run([listener])


@contextmanager
def running(*arguments):
    """A server in a process of its own, and its port."""
    settings = os.environ | {"EMOVOTE_DEVICE": "cpu", KEY_VARIABLE: ""}
    command, said = [sys.executable, *arguments], ""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=settings) as process:
        try:
            while not (found := re.search(r"http://127.0.0.1:(\d+)", said)):
                said += process.stderr.readline() or sys.exit(f"A server did not start:\n{said}")
            yield int(found[1])
        finally:
            process.terminate()


async def client(port, requests, until, waits, errors):
    """On bare sockets, since an HTTP library would take more of the cores than the server."""
    writer = None
    while (start := time.perf_counter()) < until:
        try:
            async with asyncio.timeout(LONGEST_WAIT):
                if not writer:
                    reader, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.write(next(requests))
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(LENGTH.search(head)[1]))
        except (OSError, EOFError) as error:
            errors.append(type(error).__name__)
            writer = writer and writer.close()
            continue
        if head.startswith(b"HTTP/1.1 200") and body.startswith(b'[[{"label":'):
            waits.append(time.perf_counter() - start)
        else:
            errors.append(head.split(b"\r\n")[0].decode())
    if writer:
        writer.close()


class Side:
    def __init__(self, port, path, texts):
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        bodies = [json.dumps({"inputs": text}) for text in texts]
        requests = [f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies]
        self.port, self.requests = port, itertools.cycle(requests)
        self.seconds, self.waits, self.errors = 0, [], []

    async def load(self, seconds):
        start = time.perf_counter()
        arguments = self.port, self.requests, start + seconds, self.waits, self.errors
        await asyncio.gather(*(client(*arguments) for _ in range(CLIENTS)))
        self.seconds += time.perf_counter() - start


def main(model="model-small"):
    test = tables.read_split("test").drop_duplicates("text").sample(frac=1, random_state=0)
    texts = test["text"].tolist()
    with ExitStack() as servers:
        emovote = ["-c", "from emovote.cli import main; main()"]
        ours = servers.enter_context(running(*emovote, "serve", "--model", model, "--port", "0"))
        theirs = servers.enter_context(running(__file__, "--rival"))
        places = {
            f"emovote serve --model {model}": (ours, "/"),
            "FastAPI and pipeline, one at a time": (theirs, "/"),
            "FastAPI and pipeline, in threads": (theirs, "/threads"),
        }
        for place in places.values():
            asyncio.run(Side(*place, texts[::-1]).load(1))  # warm
        sides = {name: Side(*place, texts) for name, place in places.items()}
        for _, side in itertools.product(range(ROUNDS), sides.values()):
            asyncio.run(side.load(SECONDS))

    print(f"\n{CLIENTS} clients, one test text a request, for {ROUNDS} turns of {SECONDS} s")
    rates = [len(side.waits) / side.seconds for side in sides.values()]
    for (name, side), rate in zip(sides.items(), rates, strict=True):
        usual, slow = np.percentile(side.waits or [np.nan], [50, 99]) * 1000
        print(
            f"  {name:<40}{rate:8.0f} requests/s, median {usual:.0f} ms, 99% in {slow:.0f} ms, "
            f"{len(side.errors):,} errors",
            *sorted(set(side.errors)),
        )
    print(f"  emovote: {rates[0] / max(rates[1:]):.1f}x the requests a second of the better rival")


if __name__ == "__main__":
    if sys.argv[1:] == ["--rival"]:
        serve_the_pipeline()
    else:
        main(*sys.argv[1:])
