"""The load check: each part of a model must make of the probe texts what it made at export."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from emovote.data.formats.table import clean_text
from emovote.members.contract.scorer import Scorer
from emovote.members.inference.probes import PROBE_TEXTS
from emovote.model import migration
from emovote.model.ensemble import Ensemble
from emovote.model.languages import Identifier
from emovote.model.manifest import PROBES, Manifest
from emovote.model.members import in_turn
from emovote.runtime.errors import EmovoteError

EXACT = 1e-3
# A pretrained model may run in another precision. For each label, in each language: how far its
# presence and intensity may be from the stored ones, on average over the texts.
ROUNDED = {  # by its `int8`
    False: np.array([0.03, 0.06]),
    True: np.array([0.06, 0.12]),
    "rotated": np.array([0.09, 0.18]),
}
ONE_TEXT = 4  # times as far. From int8 to float32, the catalogue's members use up to half of that.
UNCLEAN = " \ufeffe\u0301 \u201cA\u201d\r\n\tb\u00a0\x00 "


def probe_the_rest(
    texts: np.ndarray, identifier: Identifier, ensembles: dict[str, Ensemble]
) -> dict[str, np.ndarray]:
    """All but the members, whose `infer` stages probe them."""
    cleaned = [zlib.crc32(clean_text(text).encode()) for text in (*texts, UNCLEAN)]
    return {f"ensemble {track}/scores": own.probe() for track, own in ensembles.items()} | {
        "language identifier/scores": identifier.likelihoods(texts),
        "reader of texts/checksums": np.array(cleaned),
    }


def check_probes(
    folder: Path,
    manifest: Manifest,
    members: dict[str, Scorer[Any]],
    identifier: Identifier,
    ensembles: dict[str, Ensemble],
) -> None:
    texts = np.array(manifest.probe_texts, dtype=object)
    found, rounding = probe_the_rest(texts, identifier, ensembles), {}
    for name, member in members.items():
        languages = member.probe_languages(identifier.languages)
        languages = languages if manifest.probes_each_language else languages[:1]
        own = in_turn(members, name, member.probe, texts, languages)
        found |= {f"member {name}/{key}": values for key, values in own.items()}
        if member.is_rounded:
            rounding[f"member {name}/scores"] = ROUNDED[getattr(member.settings, "int8", False)]
    asked = [name for name in members if f"member {name}/requests" in found]
    stored = migration.probes(manifest.format, load_file(folder / PROBES), asked)
    if unprobed := [name for name in members if not any(f"member {name}/" in k for k in stored)]:
        raise LookupError(f"{PROBES} lacks the member {unprobed[0]}")
    for key, then in sorted(stored.items()):
        if not _agree(found[key], then, rounding.get(key), len(texts)):
            raise EmovoteError(
                f"{folder}: its {key.partition('/')[0]} does not give the scores that it gave when "
                f"emovote {manifest.emovote} exported it, so its workspace's code differs from "
                "this emovote, or a file is damaged. Run that workspace's code, with "
                "PYTHONPATH=WORKSPACE/src."
            )


def _agree(now: np.ndarray, then: np.ndarray, rounding: np.ndarray | None, texts: int) -> bool:
    if now.shape != then.shape or (np.isnan(now) != np.isnan(then)).any():
        return False
    if now.dtype.kind != "f":
        return np.array_equal(now, then)
    if rounding is None:
        return np.allclose(now, then, rtol=1e-4, atol=EXACT, equal_nan=True)
    # (languages, texts, labels, tracks), in units of the tolerance
    moved = np.nan_to_num(np.abs(now - then)).reshape(-1, texts, *now.shape[1:]) / rounding
    luck = (len(PROBE_TEXTS) / texts) ** 0.5  # a mean over fewer texts varies more
    return bool(moved.mean(axis=1).max() <= luck and moved.max() <= ONE_TEXT)
