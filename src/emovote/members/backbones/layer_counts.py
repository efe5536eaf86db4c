"""Settings that count layers: a number, or a share such as 8/12, which suits any depth."""

import re
from fractions import Fraction
from typing import Annotated, Any

from pydantic import PlainValidator

from emovote.members.backbones.architectures import Outline
from emovote.runtime.errors import EmovoteError

NULL = ("null", "", None)  # `dvc exp run -S KEY=null` writes nothing at all
AUTO = ("auto", *NULL)  # how params.yaml leaves a setting to the model


def _count(value: object) -> int | str:
    if re.fullmatch(r"\d+", text := str(value).replace(" ", "")):
        return int(text)
    if re.fullmatch(r"\d+/[1-9]\d*", text) and Fraction(text) <= 1:
        return text
    raise ValueError("should be a number of layers, or a share of them such as 8/12")


def _layer(value: object) -> int | str | None:
    if value in AUTO:
        return None
    if not Fraction(count := _count(value)):
        raise ValueError("should be greater than 0")
    return count


# A number once its settings are `resolved`.
LayerCount = Annotated[Any, PlainValidator(_count)]
Layer = Annotated[Any, PlainValidator(_layer)]


def top_layer(layer: int | str, model: str, outline: Outline) -> int:
    depth = outline.depth
    if isinstance(layer, str):
        return max(round(Fraction(layer) * depth), 1) if outline.divisible else depth
    if layer > depth:
        raise EmovoteError(
            f"{model} has {depth} layers, not {layer}. Set layer to {depth} or less, to a share "
            f"such as 8/12 (here {top_layer('8/12', model, outline)}), or to auto."
        )
    if layer < depth and not outline.divisible:
        raise EmovoteError(f"{model}'s layers run only as a whole. Set layer to {depth}.")
    return layer


def frozen_and_dropped(
    frozen: int | str, dropped: int | str, model: str, outline: Outline
) -> tuple[int, int]:
    """A share never takes the last layer that could be tuned, unless it is meant to."""
    depth, divisible = outline.depth, outline.divisible
    shares = [Fraction(n) if isinstance(n, str) else Fraction(n, depth) for n in (frozen, dropped)]
    most = depth - (sum(shares) != 1)
    if isinstance(dropped, str):
        left = most - (0 if isinstance(frozen, str) else frozen)
        dropped = max(min(round(shares[1] * depth), left, depth - 1), 0) * divisible
    if isinstance(frozen, str):
        frozen = max(min(round(shares[0] * depth), most - dropped), 0)
        frozen *= divisible or frozen == depth
    if frozen + dropped > depth:
        usual = frozen_and_dropped("2/12", "2/12", model, outline)
        raise EmovoteError(
            f"{model} has {depth} layers, not {frozen + dropped}. To tune any, "
            f"frozen_layers and dropped_layers must add up to {depth - 1} or less, such as "
            f"{usual[0]} and {usual[1]}. Shares such as 2/12 suit any depth."
        )
    if not divisible and (dropped or 0 < frozen < depth):
        raise EmovoteError(
            f"{model}'s layers run only as a whole. Set frozen_layers and dropped_layers to 0."
        )
    return frozen, dropped
