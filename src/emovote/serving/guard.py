"""What every request passes first: who may ask, and how much. Failures here become replies."""

import asyncio
import hmac
import json
import re
import sys
import traceback
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

from fastapi import Response

from emovote.serving import limits
from emovote.serving.limits import KEY_VARIABLE, Refusal

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = dict[bytes, bytes]

BODY = "emovote.body"  # its place in the scope
PUBLIC = ("/", "/health", "/openapi.json")  # to GET. They say nothing of the model.
THIS_MACHINE = re.compile(rb"(?:(?:[\w-]+\.)*localhost\.?|127(?:\.\d+){3}|\[::1\])(?::\d+)?")
LINGER_SECONDS = 5
PRIVATE = {"x-content-type-options": "nosniff", "cross-origin-resource-policy": "same-origin"}
ADVICE = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}


def reply(content: object, status: int = 200) -> Response:
    body = json.dumps(content, allow_nan=False, separators=(",", ":"))
    return Response(body, status, PRIVATE | ADVICE.get(status, {}), "application/json")


def refuse(refusal: Refusal) -> Response:
    """In the form that Hugging Face's client shows to its user."""
    return reply({"error": str(refusal)}, refusal.status)


def log_failure(error: BaseException) -> None:
    """Where it happened, but not its message, which may quote a text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    print(f"emovote: a request failed with {type(error).__name__}, at:\n{frames}", file=sys.stderr)


class Guard:
    def __init__(self, app: Callable[[Message, Receive, Send], Awaitable[None]], key: str) -> None:
        self.app, self.key = app, key.encode()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, upload = dict(scope["headers"]), Upload(receive)
        try:
            only_reads = scope["method"] in ("GET", "HEAD")
            self._check_caller(headers, only_reads, only_reads and scope["path"] in PUBLIC)
            if scope["method"] == "POST":
                scope[BODY] = await upload.read(headers)
            await self.app(scope, receive, send)
        except Refusal as refusal:
            await upload.answer(refuse(refusal), send)
        except Exception as error:
            log_failure(error)
            await upload.answer(
                refuse(Refusal(500, "The server failed. Its log says where.")), send
            )

    def _check_caller(self, headers: Headers, only_reads: bool, public: bool) -> None:
        host = headers.get(b"host", b"localhost").lower()
        # Another site can point its own name at this machine, but cannot know a key.
        if not self.key and not THIS_MACHINE.fullmatch(host):
            raise Refusal(
                403,
                "This server answers only as localhost or 127.0.0.1. To reach it by another name, "
                f"start it with a key in {KEY_VARIABLE}.",
            )
        if not only_reads and _from_another_site(headers, host):
            raise Refusal(403, "Other sites' pages may not call this server.")
        if self.key and not public:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self.key):
                raise Refusal(401, "Send this server's key, as `Authorization: Bearer KEY`.")


def _from_another_site(headers: Headers, host: bytes) -> bool:
    """A browser's own word comes first, since a proxy may have changed the host."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    return b"origin" in headers and headers[b"origin"].lower().partition(b"://")[2] != host


class Upload:
    def __init__(self, receive: Receive) -> None:
        self._receive, self._more = receive, True

    async def read(self, headers: Headers) -> bytearray:
        # A form or a plain text is what another site's page may send without asking first.
        if headers.get(b"content-type", b"").split(b";")[0].strip().lower() != b"application/json":
            raise Refusal(415, "Send JSON, with the header `Content-Type: application/json`.")
        body, stated = bytearray(), int(headers.get(b"content-length", 0))
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                while self._more and max(stated, len(body)) <= limits.BODY_BYTES:
                    body += await self._part()
        except TimeoutError:
            raise Refusal(408, f"The body took over {limits.BODY_SECONDS} seconds.") from None
        if max(stated, len(body)) > limits.BODY_BYTES:
            raise Refusal(413, f"The body has over {limits.BODY_BYTES:,} bytes. Send fewer texts.")
        return body

    async def answer(self, response: Response, send: Send) -> None:
        """At once. Closing on a client that is still sending would lose it the answer."""
        start = {"status": response.status_code, "headers": response.raw_headers}
        await send({"type": "http.response.start"} | start)
        await send({"type": "http.response.body", "body": response.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                while self._more:
                    await self._part()
        await send({"type": "http.response.body"})

    async def _part(self) -> bytes:
        message = await self._receive()
        self._more = message.get("more_body", False)
        return bytes(message.get("body", b""))
