"""Take the port, load the model, and serve until told to stop."""

import gc
import ipaddress
import os
import re
import signal
import socket
import sys
from argparse import Namespace

import uvicorn
from fastapi import FastAPI

from emovote.labelling.thresholds import threshold_of
from emovote.model.loaded import Model
from emovote.model.shared import model_folder
from emovote.runtime.errors import EmovoteError
from emovote.serving.app import make_app
from emovote.serving.limits import KEY_VARIABLE
from emovote.serving.served import Served

IDLE_SECONDS = 75  # longer than most proxies keep a connection, so none is closed as they use it


def serve(options: Namespace) -> None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise EmovoteError(f"{KEY_VARIABLE} should be ASCII with no spaces, to fit in a header.")
    if options.max_queue < 1:
        raise EmovoteError("--max-queue should be 1 or more.")
    # uvicorn takes the signal meanwhile, finishes what is in flight, and then passes it on.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with listen(options.host, options.port, key) as listener:  # first, since loading can be slow
        model = Model(model_folder(options.model), dict(options.allow_api), options.spending_cap)
        threshold = threshold_of(options.threshold, model.labels(options.track))
        served = Served(model, options.track, options.language, threshold, options.max_queue)
        server = make_server(make_app(served, key))
        gc.freeze()  # the model is never garbage, and searching it would stall requests
        needs = f", to clients with the key in {KEY_VARIABLE}" if key else ""
        print(f"Serving {options.model} at {address_of(listener)}{needs}", file=sys.stderr)
        server.run([listener])


def listen(host: str, port: int, key: str) -> socket.socket:
    if not 0 <= port < 2**16:
        raise EmovoteError(f"--port is {port}, but should be from 0 to 65535.")
    try:
        # Where a name has both kinds of address, IPv4 comes first.
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda own: own[0])
    except (OSError, UnicodeError) as error:
        raise EmovoteError(f"--host {host!r} is no address ({error}).") from error
    if not key and not ipaddress.ip_address(address[0]).is_loopback:
        raise EmovoteError(
            f"other machines could reach --host {host}, so it needs a key. Put a long random one "
            f"in the environment variable {KEY_VARIABLE}."
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise EmovoteError(
            f"cannot listen on {host}, port {port} ({reason}). Choose another --port or --host."
        ) from error
    # Connections inherit it. asyncio sets it only for a socket of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        access_log=False,  # an address can hold a text
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        ws="none",
    )
    return uvicorn.Server(config)
