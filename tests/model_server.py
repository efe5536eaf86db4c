"""`emovote serve`'s real server, in a thread on loopback."""

import threading
import time
from contextlib import contextmanager

from emovote.serving.app import make_app
from emovote.serving.server import address_of, listen, make_server


@contextmanager
def serving(served, key=""):
    """Its address."""
    with listen("127.0.0.1", 0, key) as listener:
        server = make_server(make_app(served, key))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield address_of(listener)
        finally:
            server.should_exit = True
            thread.join(60)


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError
