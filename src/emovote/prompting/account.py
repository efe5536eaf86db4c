"""Prices, limits and spending. None changes a reply, so no member depends on them."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from emovote.core.params import Settings
from emovote.runtime.errors import EmovoteError

TOKENS_PER_MESSAGE = 4  # its role and separators


class Limits(Settings):
    spending_cap: NonNegativeFloat = 20
    concurrency: int = Field(default=16, ge=1, le=512)
    timeout: PositiveFloat = 120
    retries: NonNegativeInt = 9
    backoff: PositiveFloat = 0.5


class Price(Settings):
    """US dollars for a million tokens."""

    model: str
    input: NonNegativeFloat
    output: NonNegativeFloat


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def __mul__(self, times: float) -> "Usage":
        return Usage(*(round(count * times) for count in vars(self).values()))

    def cost(self, price: Price) -> float:
        return (self.input_tokens * price.input + self.output_tokens * price.output) / 1e6


def guess_tokens(*messages: str) -> int:
    """A little on the high side. Providers' own tokenizers differ, and are downloads."""
    text = "".join(messages)
    plain = len(text.encode("ascii", "ignore"))
    other_bytes = len(text.encode(errors="replace")) - plain
    return math.ceil(plain / 3.5 + other_bytes / 2) + TOKENS_PER_MESSAGE * len(messages)


class Account:
    """One member's spending. Cached replies count too, so a rerun cannot start again from 0."""

    def __init__(self, limits: Limits, price: Price, cap_name: str) -> None:
        self.limits, self.price, self.cap_name = limits, price, cap_name
        self.used = Usage()
        self._held: list[float] = []
        self._changed = threading.Condition()

    def add(self, usage: Usage) -> None:
        with self._changed:
            self.used += usage

    @contextmanager
    def holding(self, most: Usage) -> Iterator[None]:
        """Set aside the `most` that a request can cost, while it is in flight."""
        cost, cap = most.cost(self.price), self.limits.spending_cap
        with self._changed:
            while self.used.cost(self.price) + sum(self._held) + cost > cap:
                if not self._held:
                    raise EmovoteError(
                        f"{self.price.model} has reached its spending cap of ${cap:g}. Every reply "
                        f"so far is cached: raise {self.cap_name} and run again to go on."
                    )
                self._changed.wait()
            self._held.append(cost)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(cost)
                self._changed.notify_all()
