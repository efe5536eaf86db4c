"""Chat requests that are paid for once: cached, under a cap, and retried while a server is busy."""

import json
import random
import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import httpx2
import openai

from emovote.prompting.account import Account, Usage, guess_tokens
from emovote.prompting.cache import ReplyCache, key_of
from emovote.prompting.endpoint import KEY_OWNERS, LOOPBACK, Endpoint
from emovote.runtime.errors import EmovoteError

LONGEST_WAIT = 60
CONNECT_RETRIES = 2  # for an address that has never answered, and is probably wrong
# Left alone, the client describes this machine, and adds OPENAI_* variables for any address.
PLAIN_HEADERS = (
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
)
OPENAI_HEADERS = ("openai-organization", "openai-project")
FILTERED = re.compile(r"content.(filter|management|policy|exists.risk)|flagged|moderation", re.I)

T = TypeVar("T")


@dataclass(frozen=True)
class Reply:
    """As the cache stores it. Without `content`, `ending` says why."""

    content: str | None
    ending: str
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


class NoReply(Exception):
    """The server turned one request down. Nothing is cached, so a later run asks again."""


class NotCached(Exception):
    """The reply would take a request."""


class _Stopped(Exception):
    """Another thread has failed, or the user has interrupted."""


class Chat:
    def __init__(self, endpoint: Endpoint, account: Account, cache: ReplyCache) -> None:
        self.endpoint, self.account, self.cache = endpoint, account, cache
        self.models: set[str] = set()  # as the replies name them
        self._counted: set[bytes] = set()
        self._reached = False
        self._stop = threading.Event()
        self._key = endpoint.key()
        self._client = openai.OpenAI(
            base_url=endpoint.address,
            api_key="unused",  # `_set_headers` sends the real one. None would find OpenAI's.
            timeout=account.limits.timeout,
            max_retries=0,  # it would retry an empty account, and not a broken reply
            http_client=httpx2.Client(
                event_hooks={"request": [self._set_headers]},
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                trust_env=endpoint.host not in LOOPBACK,  # no proxy for this machine
            ),
        )

    def for_each(self, work: Callable[[T], None], items: Iterable[T]) -> None:
        """Work concurrently. The first error stops it, once the replies in flight are stored."""
        waiting, lock = iter(items), threading.Lock()

        def worker() -> None:
            try:
                while not self._stop.is_set():
                    with lock:
                        item = next(waiting)
                    work(item)
            except (StopIteration, _Stopped):
                pass
            except BaseException:
                self._stop.set()
                raise

        self._stop.clear()
        with ThreadPoolExecutor(self.account.limits.concurrency) as pool:
            try:
                for future in [pool.submit(worker) for _ in range(self.account.limits.concurrency)]:
                    future.result()
            finally:
                self._stop.set()

    def reply(self, body: dict[str, Any], attempt: int, send: bool = True) -> Reply:
        """Another `attempt` is another request, so a retry is not answered from the cache."""
        key = key_of([self.endpoint.address.rstrip("/"), body, attempt])
        if stored := self.cache.get(key):
            return self._count(key, Reply(**stored))
        if not send:
            raise NotCached
        guess = guess_tokens(*(message["content"] for message in body["messages"]))
        with self.account.holding(Usage(1, guess, body[self.endpoint.reply_tokens_field])):
            reply = self._send_until_answered(body)
            if reply.model and not reply.input_tokens:  # the server does not count
                written = guess_tokens(reply.content or "")
                reply = replace(reply, input_tokens=guess, output_tokens=written)
            self.cache.put({key: asdict(reply)})
            return self._count(key, reply)

    def _count(self, key: bytes, reply: Reply) -> Reply:
        if key not in self._counted:
            self._counted.add(key)
            self.account.add(Usage(1, reply.input_tokens, reply.output_tokens))
            self.models.update(filter(None, [reply.model]))
        return reply

    def _send_until_answered(self, body: dict[str, Any]) -> Reply:
        limits, wait = self.account.limits, 0.0
        for retry in range(limits.retries + 1):
            if self._stop.wait(min(wait, LONGEST_WAIT)):
                raise _Stopped
            self.cache.require_writable()
            wait = limits.backoff * 2 ** min(retry, 20) * random.uniform(0.75, 1.25)
            trouble: Exception
            try:
                response = self._client.post("chat/completions", body=body, cast_to=httpx2.Response)
            except openai.APIStatusError as error:
                response = error.response
            except openai.APIConnectionError as error:
                trouble = self._unavailable(type(error.__cause__ or error).__name__)
                refused = isinstance(error.__cause__, httpx2.ConnectError)
                if refused and not self._reached and retry >= CONNECT_RETRIES:
                    break
                continue
            self._reached = True
            status, text = response.status_code, self._without_key(response.text)
            if status == 200:
                if reply := _read_completion(text, self.endpoint.model):
                    return reply
                trouble = NoReply(f"HTTP 200 with no completion: {text[:200]!r}")
            elif status in (400, 403) and FILTERED.search(text):
                return Reply(None, "content_filter")
            else:
                self._raise_unless_busy(status, text)
                trouble = self._unavailable(f"HTTP {status}")
                if asked := re.fullmatch(r"\d+(\.\d+)?", response.headers.get("retry-after", "")):
                    wait = max(wait, float(asked[0]))
        raise trouble

    def _raise_unless_busy(self, status: int, text: str) -> None:
        endpoint, said = self.endpoint, f"HTTP {status}: {text[:300]!r}"
        if status == 402 or "insufficient_quota" in text:
            raise EmovoteError(f"the account at {endpoint.host} is out of credit (HTTP {status}).")
        if status in (401, 403):  # without the server's words, which may quote part of the key
            key = f"the key in {endpoint.key_variable}" if self._key else "a request with no key"
            raise EmovoteError(f"{endpoint.host} refused {key} (HTTP {status}).")
        if status in (400, 413, 422):
            raise NoReply(said)
        if status not in (408, 409, 429) and status < 500:
            raise EmovoteError(
                f"{endpoint.address} does not serve {endpoint.model} ({said}). "
                "Check the address and the model's name: providers retire models."
            )

    def _unavailable(self, reason: str) -> EmovoteError:
        return EmovoteError(
            f"{self.endpoint.address} is not answering ({reason}). "
            "Every reply so far is cached: run again to go on."
        )

    def _without_key(self, text: str) -> str:
        # A short key is a local server's dummy, and may be an ordinary word.
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text

    def _set_headers(self, request: httpx2.Request) -> None:
        at_openai = self.endpoint.host.endswith(KEY_OWNERS["OPENAI_API_KEY"])
        for name in set(request.headers) - {*PLAIN_HEADERS, *(OPENAI_HEADERS * at_openai)}:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"


def _read_completion(text: str, model: str) -> Reply | None:
    """None for a bare string, broken JSON, or no choices, all of which come with HTTP 200."""
    try:
        completion = json.loads(text)
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        content = choice["message"].get("content")
        return Reply(
            content if isinstance(content, str) else None,
            str(choice["message"].get("refusal") or choice.get("finish_reason")),
            str(completion.get("model") or model),
            int(usage.get("prompt_tokens") or 0),
            int(usage.get("completion_tokens") or 0),
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
