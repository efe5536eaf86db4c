"""One request to a chat API, with its own key alone, and what the response really means."""

import json
import re
from dataclasses import dataclass
from typing import Any

import httpx2
import openai

from emovote.prompting.endpoint import KEY_OWNERS, LOOPBACK, Endpoint
from emovote.runtime.errors import EmovoteError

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
FILTERED = re.compile(
    r"content.(filter|management|policy|exists.risk)|inappropriate content|requires moderation"
    r"|invalid_prompt|usage polic|data.?inspection",
    re.I,
)
# Such a message names the model or max_tokens, but one text is the cause.
TOO_LONG = re.compile(r"context.(length|window|size)|too long|too many tokens", re.I)
# Some providers answer 400 for these.
NO_CREDIT = re.compile(r"billing_hard_limit|credit balance", re.I)
BAD_KEY = re.compile(r"api.key.(not.valid|invalid)|(invalid|incorrect).api.key", re.I)


@dataclass(frozen=True)
class Reply:
    """As the cache stores it. Without `content`, `ending` says why."""

    content: str | None
    ending: str
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Trouble:
    """A failure that may pass."""

    reason: str
    retry_after: float = 0
    maybe_the_text: bool = False  # so that one text cannot block a run for ever
    maybe_billed: bool = False
    unreachable: bool = False


class NoReply(Exception):
    """The server failed on one request. Nothing is cached, so a later run asks again."""


class Rejected(NoReply):
    """It called the request bad, so sending the same again is no use."""


class Client:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint, self._key = endpoint, endpoint.key()
        self.reached = False
        try:
            http_client = httpx2.Client(
                event_hooks={"request": [self._set_headers]},
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                trust_env=endpoint.host not in LOOPBACK,  # no proxy for this machine
            )
        except (ImportError, ValueError) as error:
            raise EmovoteError(f"cannot use this machine's proxy settings: {error}") from error
        self._client = openai.OpenAI(
            base_url=endpoint.address,
            api_key="unused",  # `_set_headers` sends the real one. None would find OpenAI's.
            timeout=timeout,
            max_retries=0,  # it would retry an empty account, and not a broken reply
            http_client=http_client,
        )

    def send(self, body: dict[str, Any]) -> Reply | Trouble:
        try:
            response = self._client.post("chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            return Trouble(
                type(cause).__name__,
                maybe_billed=isinstance(cause, httpx2.ReadTimeout),
                unreachable=isinstance(cause, httpx2.ConnectError),
            )
        self.reached = True
        status, text = response.status_code, self._without_key(response.text)
        if status == 200 and text.lstrip().startswith("<"):
            page = " ".join(text.split())[:200]
            raise EmovoteError(
                f"{self.endpoint.address} answers with a web page ({page!r}), "
                "not as a chat API. Check the address, which often ends in /v1, and any proxy."
            )
        if status == 200:
            broken = Trouble(f"HTTP 200 with no completion: {text[:200]!r}", 0, True, True)
            return _read_completion(text, self.endpoint.model) or broken
        if status in (400, 403) and FILTERED.search(text):
            return Reply(None, "content_filter")
        self._raise_unless_busy(status, text, body)
        asked = re.fullmatch(r"\d+(\.\d+)?", response.headers.get("retry-after", ""))
        return Trouble(f"HTTP {status}", float(asked[0]) if asked else 0, status == 500)

    def _raise_unless_busy(self, status: int, text: str, body: dict[str, Any]) -> None:
        endpoint, said = self.endpoint, f"HTTP {status}: {text[:300]!r}"
        if (
            status == 402
            or "insufficient_quota" in text
            or (status == 400 and NO_CREDIT.search(text))
        ):
            raise EmovoteError(f"the account at {endpoint.host} is out of credit (HTTP {status}).")
        if status in (401, 403) or (status == 400 and BAD_KEY.search(text)):
            # Without the server's words, which may quote part of the key.
            key = f"the key in {endpoint.key_variable}" if self._key else "a request with no key"
            raise EmovoteError(f"{endpoint.host} refused {key} (HTTP {status}).")
        if status in (400, 422) and _blames_the_settings(text, body):
            raise EmovoteError(
                f"{endpoint.address} refuses the model {endpoint.model} or a parameter ({said}). "
                "Check this member's api settings: providers retire models."
            )
        if status in (400, 413, 422):
            raise Rejected(said)
        if status not in (408, 409, 429) and status < 500:
            raise EmovoteError(
                f"{endpoint.address} does not serve {endpoint.model} ({said}). "
                "Check the address and the model's name: providers retire models."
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


def _blames_the_settings(text: str, body: dict[str, Any]) -> bool:
    """Whether an error names what is the same in every request."""
    names = "|".join(map(re.escape, [body["model"], *(body.keys() - {"messages"})]))
    named = re.search(rf"(?<![a-z0-9])({names})(?![a-z0-9])|\bparameter", text, re.I)
    return bool(named and not TOO_LONG.search(text))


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
