"""A real HTTP server on loopback that speaks OpenAI's chat API, with the faults of real ones."""

import json
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return {"model": "served-1", "choices": [choice | {"finish_reason": "stop"}], "usage": usage}


def error(message, code=None):
    return {"error": {"message": message, "code": code}}


# Status and body. The model's own failures are replies, which cost money and are cached.
MODEL_FAULTS = {
    "refusal": (200, completion(None, refusal="I cannot help with that.")),
    "prose": (200, completion("The writer seems upset.")),
    "cut short": (200, completion('{"joy": 1, "fe')),
    "filter": (400, error("Content Exists Risk")),
}
SERVER_FAULTS = {
    "429": (429, error("Rate limit reached", "rate_limit_exceeded")),
    "500": (500, error("oops")),
    "503": (503, b"<html>Service Unavailable</html>"),
    "no choices": (200, {"choices": None}),
    "bare string": (200, "busy"),
    "broken JSON": (200, b'{"choices": [{"mess'),
    "hang up": (None, None),
}


def word_levels(text):
    """What conftest's `train` is labelled by."""
    return {"joy": text.split().count("sun"), "fear": int("rain" in text.split())}


class ChatServer(ThreadingHTTPServer):
    """Labels a text with `levels(text)`, unless `fault(body)` gives a status and a body."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, levels=word_levels, delay=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.levels, self.delay, self.fault = levels, delay, lambda body: None
        self.address = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.answered = [], [], []
        self.paid = self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that was killed."""

    def fail(self, share, faults):
        rng = random.Random(0)
        self.fault = lambda body: rng.choice(faults) if rng.random() < share else None

    def answer(self, body):
        system, last = body["messages"][0]["content"], body["messages"][-1]["content"]
        if "Rewrite the" in system:
            return completion(f"Please. {last}")
        keys = json.loads(f"[{system.split('has the keys ')[1].split('. Each value')[0]}]")
        highest, levels = 3 if "3 (high)" in system else 1, self.levels(json.loads(last))
        return completion(json.dumps({key: min(levels.get(key, 0), highest) for key in keys}))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with server.lock:
            server.requests.append(body)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
            fault = server.fault(body)
            server.paid += not fault or fault in MODEL_FAULTS.values()
            if not fault:
                server.answered.append(body)
        time.sleep(server.delay)
        status, reply, *headers = fault or (200, server.answer(body))
        with server.lock:
            server.in_flight -= 1
        if status is None:
            self.close_connection = True
            return
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for header in [("content-type", "application/json"), *headers]:
            self.send_header(*header)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
