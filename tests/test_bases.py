"""Base models that an exported model names on the Hub, here in a cache that stands in for it."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers
from safetensors.torch import load_file

from emovote.core.hub import load_model
from emovote.model.bases import checked_base

REVISION = "a" * 40


@pytest.fixture
def snapshot(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda _: tmp_path)
    return shutil.copytree(tiny_model, tmp_path / f"hub/models--owner--name/snapshots/{REVISION}")


def test_only_its_own_weights_and_plain_settings_are_loaded(snapshot, tmp_path):
    config = json.loads((snapshot / "config.json").read_bytes())
    more = {"attn_implementation": "own/code", "time_step_limit": [0, float("inf")]}
    (snapshot / "config.json").write_text(json.dumps(config | more))
    (snapshot / "adapter_config.json").write_text("{}")
    folder = Path(checked_base(f"owner/name@{REVISION}", tmp_path / "none"))
    assert not (folder / "adapter_config.json").exists()
    assert "Infinity" in (folder / "config.json").read_text()
    assert "own/code" not in (folder / "config.json").read_text()


def test_pickled_weights_become_safetensors(snapshot, tmp_path):
    weights = load_file(snapshot / "model.safetensors")
    torch.save(weights, snapshot / "pytorch_model.bin")
    (snapshot / "model.safetensors").unlink()
    folder = checked_base(f"owner/name@{REVISION}", tmp_path / "none")
    assert not list(Path(folder).glob("*.bin"))
    torch.testing.assert_close(
        dict(load_model(transformers.AutoModel, folder).state_dict()), weights
    )
