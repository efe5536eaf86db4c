"""Linear layers in 8-bit integers, which an x86 CPU multiplies twice as fast as 16-bit floats.

Each token has a scale of its own, so a text's score does not depend on its batch.
"""

import torch

# Without VNNI, a CPU adds pairs of products in 16 bits. With 7-bit weights they cannot overflow.
LARGEST_WEIGHT = 63
LARGEST_INPUT = 127
ZERO = 128  # oneDNN is only quick with unsigned inputs


def is_quick_on(device: torch.device) -> bool:
    has_avx2 = bool(torch.cpu.get_capabilities().get("avx2"))
    return device.type == "cpu" and has_avx2 and torch.backends.mkldnn.is_available()


def quantise(layers: torch.nn.Module) -> None:
    """Replace every linear layer, for good: the result cannot be trained."""
    for name, child in layers.named_children():
        if isinstance(child, torch.nn.Linear):
            setattr(layers, name, Int8Linear(child))
        else:
            quantise(child)


class Int8Linear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach().float()
        scales = _scales(weight, LARGEST_WEIGHT)
        whole = (weight / scales).round_().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self.weights = packed, scales[:, 0], torch.zeros(len(weight), dtype=torch.int64)
        self.bias = linear.bias

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        scales = _scales(hidden, LARGEST_INPUT)
        whole = (hidden / scales).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(ZERO)
        sums = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, ZERO, *self.weights, None, 1.0, 0, hidden.dtype, "none", [], ""
        )
        return torch.addcmul(self.bias, sums, scales, out=sums)


def _scales(rows: torch.Tensor, largest: int) -> torch.Tensor:
    # Half a step of room, since bfloat16 may round a scale down.
    return _largest(rows).clamp_(min=1e-12) / (largest - 0.5)


def _largest(rows: torch.Tensor) -> torch.Tensor:
    """Sizes rank as their bits do, and torch finds the largest integer twice as fast."""
    bits = rows.abs().view(torch.int16 if rows.element_size() == 2 else torch.int32)
    return bits.amax(dim=-1, keepdim=True).view(rows.dtype)
