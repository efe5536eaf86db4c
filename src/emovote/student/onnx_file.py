"""A trained network as one ONNX file, with standard operators and 8-bit matrices.

Each matrix's input has one fixed scale. A scale taken from the batch, as ONNX Runtime's own dynamic
quantisation takes it, would make a text's score depend on the texts around it.
"""

import json
from collections.abc import Iterable

import numpy as np
import torch
from onnx import TensorProto
from torch import nn

from emovote.student.graph import Graph
from emovote.student.lessons import HIGHEST
from emovote.student.network import DISTANCE_SCALE, MASKED, REACH, Layer, Network
from emovote.student.settings import HEADS

# Without VNNI, pairs of products are added in 16 bits. With 7-bit weights they cannot overflow.
LARGEST_WEIGHT = 63
LARGEST_IN_TABLE = 127
TABLE_ROWS = 16_384  # at a time
END = 2**62

Batch = tuple[torch.Tensor, torch.Tensor]  # ids and their mask
Ranges = dict[nn.Module, float]
Rounded = tuple[str, float, np.uint8]  # whole numbers, the size of a step, and their zero


@torch.no_grad()
def to_onnx(
    network: Network, kept: np.ndarray, samples: Iterable[Batch], labels: list[str]
) -> bytes:
    """Its input ids are places in `kept`. `samples` show how large each matrix's inputs get."""
    ranges, op = _input_ranges(network, samples), Graph()
    parts = [
        _whole(network.lookup(ids).numpy(), LARGEST_IN_TABLE)
        for ids in torch.from_numpy(kept).split(TABLE_ROWS)
    ]
    table, scales = map(np.concatenate, zip(*parts, strict=True))
    hidden = op("Cast", op("Gather", table, "input_ids"), to=TensorProto.FLOAT)
    hidden = op("Mul", hidden, op("Gather", scales, "input_ids"))

    steps = _Steps(op, ranges)
    for layer in network.layers:
        assert isinstance(layer, Layer)
        hidden = steps.with_neighbours(layer, hidden)
        hidden = op("Add", hidden, steps.attention(layer, hidden))
        hidden = op("Add", hidden, steps.mlp(layer, hidden))

    hidden, head = steps.standardised(hidden, network.head), network.head
    counts, says = (
        op("Add", op("MatMul", hidden, weight.T.numpy()), bias.numpy())
        for weight, bias in zip(head.weight.chunk(2), head.bias.chunk(2), strict=True)
    )
    shares = op("Softmax", op("Add", counts, steps.padding), axis=1)
    logits = op("ReduceSum", op("Mul", shares, says), [1], keepdims=0)
    scores = op("Mul", op("Sigmoid", op("Reshape", logits, [0, -1, 2])), HIGHEST)
    for track, name in enumerate(("presence", "intensity")):
        op("Gather", scores, track, axis=2, named=name)
    return op.serialised(
        dict.fromkeys(("input_ids", "attention_mask"), ("texts", "tokens")),
        dict.fromkeys(("presence", "intensity"), ("texts", len(labels))),
        {"labels": json.dumps(labels)},
    )


class _Steps:
    """A layer's parts. Each takes and gives (texts, tokens, width)."""

    def __init__(self, op: Graph, ranges: Ranges) -> None:
        self.op, self.ranges, self.shape = op, ranges, op("Shape", "input_ids")
        self.mask = op("Unsqueeze", op("Cast", "attention_mask", to=TensorProto.FLOAT), [2])
        self.padding = op("Mul", op("Sub", 1.0, self.mask), MASKED)  # (texts, tokens, 1)
        places = op("Range", 0, op("Gather", self.shape, 1), 1)
        distance = op("Sub", places, op("Unsqueeze", places, [1]))
        self.distance = op("Add", op("Clip", distance, -REACH, REACH), REACH)

    def with_neighbours(self, layer: Layer, hidden: str) -> str:
        op = self.op
        padded = op("Pad", op("Mul", hidden, self.mask), [0, 1, 0, 0, 1, 0])
        for weights, ends in zip(
            layer.neighbours.numpy(), (([0], [-2]), ([2], [END])), strict=True
        ):
            hidden = op("Add", hidden, op("Mul", op("Slice", padded, *ends, [1]), weights))
        return hidden

    def attention(self, layer: Layer, hidden: str) -> str:
        op, width = self.op, layer.merge.in_features
        given = self._rounded(self.standardised(hidden, layer.qkv), layer.qkv)
        q, k, v = (
            op(
                "Transpose",
                self._by_text(
                    self._times(given, layer.qkv, slice(at * width, (at + 1) * width)), HEADS, -1
                ),
                perm=order,
            )
            for at, order in enumerate(([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
        )
        match = op("Mul", op("MatMul", q, k), (width / HEADS) ** -0.5)
        bias = op("Gather", DISTANCE_SCALE * layer.distances.numpy(), self.distance, axis=1)
        match = op("Add", op("Add", match, bias), op("Reshape", self.padding, [0, 1, 1, -1]))
        mixed = op("Transpose", op("MatMul", op("Softmax", match, axis=-1), v), perm=[0, 2, 1, 3])
        return self._by_text(self._times(self._rounded(mixed, layer.merge), layer.merge), -1)

    def mlp(self, layer: Layer, hidden: str) -> str:
        wide = self._times(self._rounded(self.standardised(hidden, layer.up), layer.up), layer.up)
        # With its zero at 0, the rounding is also the ReLU.
        scale = self.ranges[layer.down] / 255, np.uint8(0)
        return self._by_text(
            self._times((self.op("QuantizeLinear", wide, *scale), *scale), layer.down), -1
        )

    def standardised(self, hidden: str, reader: nn.Linear) -> str:
        return self.op("LayerNormalization", hidden, np.ones(reader.in_features), axis=-1)

    def _rounded(self, given: str, reader: nn.Linear) -> Rounded:
        """With one row for each token of any text."""
        scale = self.ranges[reader] / 127, np.uint8(128)
        rows = self.op("Reshape", given, [-1, reader.in_features])
        return self.op("QuantizeLinear", rows, *scale), *scale

    def _times(self, given: Rounded, linear: nn.Linear, outputs: slice = slice(None)) -> str:
        """ONNX Runtime turns these four operators into one, on whole numbers."""
        op, step = self.op, np.float32(given[1])
        weights, scales = _whole(linear.weight[outputs].numpy(), LARGEST_WEIGHT)
        steps = step * scales[:, 0]
        bias = np.rint(linear.bias[outputs].numpy() / steps).clip(-(2**30), 2**30).astype(np.int32)
        return op(
            "Gemm",
            op("DequantizeLinear", *given),
            op("DequantizeLinear", weights.T, scales[:, 0], np.zeros(len(bias), np.int8), axis=1),
            op("DequantizeLinear", bias, steps, np.zeros_like(bias), axis=0),
        )

    def _by_text(self, rows: str, *sizes: int) -> str:
        return self.op("Reshape", rows, self.op("Concat", self.shape, sizes, axis=0))


def _whole(rows: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Integers up to `largest`, and the scale of each row."""
    scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / largest
    return np.rint(rows / scales).astype(np.int8), scales


def _input_ranges(network: Network, samples: Iterable[Batch]) -> Ranges:
    ranges: Ranges = {own: 1e-6 for own in network.layers.modules() if isinstance(own, nn.Linear)}

    def widen(linear: nn.Module, given: tuple[torch.Tensor]) -> None:
        ranges[linear] = max(ranges[linear], float(given[0].abs().max()))

    hooks = [linear.register_forward_pre_hook(widen) for linear in ranges]
    for batch in samples:
        network(*batch)
    for hook in hooks:
        hook.remove()
    return ranges
