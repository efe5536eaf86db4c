"""What a catalogue entry may leave to the model: `prefix`, `pooling`, and the form of `int8`."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from emovote.members.backbones.architectures import OUTLYING, architecture
from emovote.members.backbones.backbone import BackboneSettings
from emovote.members.backbones.layer_counts import NULL
from emovote.members.backbones.sentence_models import SentenceModel

Prefix = Annotated[str, BeforeValidator(lambda value: "" if value in NULL else value)]


def left_to_model(settings: BackboneSettings, own_pooling: bool = True) -> dict[str, Any]:
    """Without `own_pooling`, it is the mean: the model's own was trained for its top layer."""
    found: dict[str, Any] = {}
    if settings.prefix == "auto":
        found["prefix"] = SentenceModel(settings.model).prompt()
    if not settings.pooling:
        found["pooling"] = SentenceModel(settings.model).pooling() if own_pooling else ["mean"]
    if settings.int8 and architecture(settings.model) in OUTLYING:
        found["int8"] = "rotated"
    return found
