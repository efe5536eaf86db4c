"""Chat requests that are paid for once: cached, under a cap, and retried while a server is busy."""

import random
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any, TypeVar

from emovote.prompting.account import Account, Usage, guess_tokens
from emovote.prompting.cache import ReplyCache, key_of
from emovote.prompting.client import Client, NoReply, Rejected, Reply, Trouble
from emovote.prompting.endpoint import Endpoint
from emovote.runtime.errors import EmovoteError

LONGEST_WAIT = 60
CONNECT_RETRIES = 2  # for an address that has never answered, and is probably wrong
MOST_REJECTED = 64  # before the first reply; more are not the texts' fault
KEY_LOCKS = 4096  # equal requests share one, so only the first is sent

T = TypeVar("T")


class NotCached(Exception):
    """The reply would take a request."""


class _Stopped(Exception):
    """Another thread has failed, or the user has interrupted."""


class Chat:
    def __init__(self, endpoint: Endpoint, account: Account, cache: ReplyCache) -> None:
        self.endpoint, self.account, self.cache = endpoint, account, cache
        self.models: set[str] = set()  # as the replies name them
        self._counted: set[bytes] = set()
        self._given_up = 0  # requests in a row
        self._rejected = 0
        self._locks = [threading.Lock() for _ in range(KEY_LOCKS)]
        self._stop = threading.Event()
        self._client = Client(endpoint, account.limits.timeout)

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
        with self._locks[int.from_bytes(key[:4]) % KEY_LOCKS]:
            if stored := self.cache.get(key):
                return self._count(key, Reply(**stored))
            if not send:
                raise NotCached
            return self._send_until_answered(key, body)

    def _count(self, key: bytes, reply: Reply) -> Reply:
        if key not in self._counted:
            self._counted.add(key)
            self.account.add(Usage(1, reply.input_tokens, reply.output_tokens))
            self.models.update(filter(None, [reply.model]))
        return reply

    def _send_until_answered(self, key: bytes, body: dict[str, Any]) -> Reply:
        limits, wait = self.account.limits, 0.0
        guess = guess_tokens(*(message["content"] for message in body["messages"]))
        most = Usage(0, guess, body[self.endpoint.reply_tokens_field])
        for retry in range(limits.retries + 1):
            self._stop.wait(min(wait, LONGEST_WAIT))
            with self.account.holding(most):
                if self._stop.is_set():
                    raise _Stopped
                self.cache.require_writable()
                outcome = self._send(body)
                if isinstance(outcome, Reply):
                    if outcome.model and not outcome.input_tokens:  # the server does not count
                        written = guess_tokens(outcome.content or "")
                        outcome = replace(outcome, input_tokens=guess, output_tokens=written)
                    self.cache.put({key: asdict(outcome)})
                    self._given_up = 0
                    return self._count(key, outcome)
                trouble = outcome
                if trouble.maybe_billed:
                    self.account.add(most)
            if trouble.unreachable and not self._client.reached and retry >= CONNECT_RETRIES:
                break
            doubled = limits.backoff * 2 ** min(retry, 20) * random.uniform(0.75, 1.25)
            wait = max(doubled, trouble.retry_after)
        self._given_up += 1
        if trouble.maybe_the_text and self._given_up <= 2 * limits.concurrency:
            raise NoReply(trouble.reason)
        raise EmovoteError(
            f"{self.endpoint.address} is not answering ({trouble.reason}). "
            "Every reply so far is cached: run again to go on."
        )

    def _send(self, body: dict[str, Any]) -> Reply | Trouble:
        try:
            return self._client.send(body)
        except Rejected as rejection:
            self._rejected += 1
            if self._counted or self._rejected <= MOST_REJECTED:
                raise
            raise EmovoteError(
                f"{self.endpoint.address} rejects every request ({rejection})."
            ) from None
