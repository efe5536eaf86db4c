"""How many tokens go through a model at once. It changes results only by rounding."""

from collections.abc import Callable
from typing import TypeVar

import torch

from emovote.core import devices
from emovote.runtime.progress import note

# Of the whole card, not of what is free, so that every run on it makes the same passes.
CARD_BYTES_A_TOKEN = 2_500_000
FEWEST_TOKENS = 128
BUSY_TOKENS = 1024  # with fewer, a large card waits for its weights

T = TypeVar("T")


def card_tokens(device: torch.device) -> int:
    """About 32,000 on a card of 80 GB, and 0 on anything but CUDA."""
    if device.type != "cuda":
        return 0
    return int(torch.cuda.get_device_properties().total_memory // CARD_BYTES_A_TOKEN)


class Passes:
    """Starts at `tokens`, or with `grow` at what the card suggests, and halves as memory demands.

    Before passes get small it tries `save_memory`, which says whether it could.
    """

    def __init__(
        self, tokens: int, grow: bool = True, save_memory: Callable[[], bool] = lambda: False
    ) -> None:
        self.device, self.save_memory = devices.pick_device(), save_memory
        self.tokens = max(tokens, card_tokens(self.device) * grow)

    def run(self, work: Callable[[int], T], total: int) -> T:
        """`work(tokens)` handles `total` tokens. It must allow for being started again."""
        while True:
            try:
                return work(self.tokens)
            except RuntimeError as error:
                if not devices.is_out_of_memory(error) or not self._shrink(total):
                    raise
            devices.give_back_memory(self.device)  # here, where the error holds no more tensors

    def _shrink(self, total: int) -> bool:
        half = min(self.tokens, total) // 2
        if half < BUSY_TOKENS and self.save_memory():
            note("Memory ran short, so activations are now recomputed.")
            return True
        if half < FEWEST_TOKENS:
            return False
        self.tokens = half
        note(f"Memory ran short, so passes now take {half:,} tokens.")
        return True
