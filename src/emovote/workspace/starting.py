"""`emovote init --start-from`: take an exported model's tuned encoders into a workspace."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

import emovote
from emovote.core.tensors import write_tensors
from emovote.members.backbones.architectures import outline
from emovote.members.backbones.start import Tensors
from emovote.members.contract.stored import START, START_TERMS, WEIGHTS
from emovote.model import migration
from emovote.model.bases import folder_name
from emovote.model.loaded import DAMAGE
from emovote.model.manifest import read_manifest
from emovote.model.shared import model_folder
from emovote.runtime.errors import EmovoteError
from emovote.runtime.files import write_text

TUNED_KINDS = ("encoder", "bert")
CREDIT_HEADING = "## Data: credit and terms"


@dataclass(frozen=True)
class Start:
    labels: list[str]
    # By name: the settings that a new member takes over, and `layer`, the top one that was tuned.
    encoders: dict[str, dict[str, Any]]


def copy_start(named: Path, target: Path) -> Start:
    """`target` becomes the workspace's START."""
    model = model_folder(named)
    manifest = read_manifest(model)
    try:
        described = {
            name: migration.description(manifest.format, model / "members" / name, entry.kind)
            for name, entry in manifest.members.items()
        }
    except DAMAGE as error:
        raise EmovoteError(f"--start-from: {named} is damaged ({error}).") from error
    if asking := [name for name, own in described.items() if own.settings.get("api")]:
        raise EmovoteError(
            f"--start-from: {named} has the API member {asking[0]}, which would send your texts "
            "away. Start from a model that was exported without it."
        )
    tuned = [name for name, entry in manifest.members.items() if entry.kind in TUNED_KINDS]
    if not tuned:
        raise EmovoteError(
            f"--start-from: {named} has no tuned encoder, only {', '.join(manifest.members)}. "
            "Train one with the cpu profile."
        )
    emovote.load(model)  # its check finds any damage

    encoders = {}
    for name in tuned:
        settings, stored = described[name].settings, load_file(model / "members" / name / WEIGHTS)
        layers = _layers(stored, settings["frozen_layers"])
        head = settings["head"] if settings.get("pooling", ["mean"]) == ["mean"] else "other"
        tensors = layers | _head(stored, described[name].emotions, head)
        write_tensors(target / f"{name}.safetensors", tensors)
        base, bundled = settings["model"], Path("bases", folder_name(settings["model"]))
        if (model / bundled).is_dir():
            shutil.copytree(model / bundled, target / bundled, dirs_exist_ok=True)
            base = (START / bundled).as_posix()
        own = str((model / bundled).resolve()) if base != settings["model"] else base
        kept = ("max_tokens", "precision", "int8", "frozen_layers", "dropped_layers")
        encoders[name] = {key: settings[key] for key in kept} | {
            "model": base,
            "prefix": settings.get("prefix", ""),
            "layer": outline(own).depth - settings["dropped_layers"],
            "languages": settings["languages"] or "all",
        }
    write_text(target / START_TERMS.name, _credit(model))
    return Start(manifest.labels, encoders)


def _layers(stored: Tensors, first: int) -> Tensors:
    """The first fold's, numbered as in the base model. Half the bits lose less than int8 does."""
    layers = {}
    for key, weight in stored.items():
        if key.startswith("fold0/layers."):
            number, _, name = key.removeprefix("fold0/layers.").partition(".")
            layers[f"layers/{first + int(number)}.{name}"] = weight.astype(np.float16)
        elif key.startswith("start layers/"):  # from a start of its own, and left frozen
            layers[key.removeprefix("start ")] = weight
    return layers


def _head(stored: Tensors, labels: list[str], kind: str) -> Tensors:
    """A mean head is an attention head with no queries. Other heads are left behind."""
    if kind not in ("attention", "mean"):
        return {}
    linear, taught = "fold0/head" + ".logits" * (kind == "attention"), stored["taught"]
    parts = {name: stored[f"{linear}.{name}"] for name in ("weight", "bias")}
    parts["queries"] = stored.get("fold0/head.queries", 0 * parts["weight"].T).T
    head: Tensors = {}
    for place, label in enumerate(labels):
        # Presence, from whichever track taught it; then the higher intensities.
        levels = [int(taught[place].argmax()), taught.shape[1] - 2, taught.shape[1] - 1]
        if rows := [place * taught.shape[1] + level for level in levels if taught[place, level]]:
            head |= {f"head/{label}/{name}": own[rows] for name, own in parts.items()}
    return head


def _credit(model: Path) -> str:
    card = model / "README.md"
    stated = card.read_text("utf-8").partition(CREDIT_HEADING)[2] if card.exists() else ""
    return (
        stated.strip() + "\n" if stated else "Its card did not state its data's credit or terms.\n"
    )
