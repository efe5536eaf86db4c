"""Linear layers in 8-bit integers, which an x86 CPU with VNNI multiplies faster than floats.

Each token has a scale of its own, so a text's score does not depend on its batch.

A few of RoBERTa's states are a hundred times the rest, which would then round to almost nothing.
Turning inputs and weights by the same rotation spreads those out, and leaves the product as it is.
"""

import math

import torch
from scipy.linalg import hadamard

from emovote.core.devices import pick_dtype

# oneDNN's AVX2 code adds pairs of products in 16 bits. With 7-bit weights they cannot overflow.
LARGEST_WEIGHT = 63
LARGEST_INPUT = 127
ZERO = 128  # oneDNN is only quick with unsigned inputs
ROTATED_TOGETHER = 32  # more states cost time, and lower the error no further


def is_quick_on(device: torch.device, dtype: torch.dtype) -> bool:
    """`dtype` is that of the other layers. oneDNN is only quick with one that the CPU has."""
    features = torch.cpu.get_capabilities()
    # With AVX2 alone, it was no quicker than float32 on large batches, and slower on small ones.
    has_vnni = device.type == "cpu" and bool(
        features.get("avx_vnni") or features.get("avx512_vnni")
    )
    native = dtype in (torch.float32, pick_dtype("auto", device))
    return has_vnni and native and torch.backends.mkldnn.is_available()


def quantise(layers: torch.nn.Module, rotated: bool) -> None:
    """Replace every linear layer, for good: the result cannot be trained."""
    for name, child in layers.named_children():
        if isinstance(child, torch.nn.Linear):
            setattr(layers, name, Int8Linear(child.weight, child.bias, rotated))
        else:
            quantise(child, rotated)


class Int8Linear(torch.nn.Module):
    rotation: torch.Tensor | None

    def __init__(
        self, weight: torch.Tensor, bias: torch.Tensor | None = None, rotated: bool = False
    ) -> None:
        super().__init__()
        size = math.gcd(ROTATED_TOGETHER, weight.shape[1]) if rotated else 1
        # Ones and minus ones, which any precision holds. Its square is `size` times the identity.
        rotation = torch.from_numpy(hadamard(size)).float() if size > 1 else None
        self.register_buffer("rotation", rotation, persistent=False)
        weight = self._rotate(weight.detach().float().contiguous()) / size
        whole, scales = _to_whole(weight, LARGEST_WEIGHT)
        packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self.weights = packed, scales[:, 0], torch.zeros(len(whole), dtype=torch.int64)
        self.bias = bias

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        whole, scales = _to_whole(self._rotate(hidden), LARGEST_INPUT)
        sums = self.multiply(whole.view(torch.uint8).bitwise_xor_(ZERO), hidden.dtype)
        if self.bias is None:
            return sums.mul_(scales)
        return torch.addcmul(self.bias, sums, scales, out=sums)

    def multiply(self, unsigned: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        sums: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, ZERO, *self.weights, None, 1.0, 0, dtype, "none", [], ""
        )
        return sums

    def _rotate(self, rows: torch.Tensor) -> torch.Tensor:
        if self.rotation is None:
            return rows
        groups = rows.reshape(-1, len(self.rotation))
        return (groups @ self.rotation.to(rows.dtype)).view(rows.shape)


def _to_whole(rows: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Integers up to `largest`, and the scale of each row."""
    sizes = rows.abs()
    # Sizes rank as their bits do, and torch finds the largest integer twice as fast.
    bits = sizes.view(torch.int16 if rows.element_size() == 2 else torch.int32)
    tops = bits.amax(dim=-1, keepdim=True).view(rows.dtype).clamp_(min=1e-12)
    scales = tops / (largest - 0.5)  # half a step of room, since bfloat16 may round it down
    return torch.div(rows, scales, out=sizes).round_().to(torch.int8), scales
