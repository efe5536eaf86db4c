import numpy as np
import pytest
import torch
from helpers import make_tiny_model
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from emovote.core.devices import pick_device
from emovote.members.backbones.backbone import Backbone, BackboneSettings
from emovote.members.backbones.batches import scoring_batches, training_batches
from emovote.members.backbones.frozen_cache import FrozenCache
from emovote.members.backbones.pretrained import PretrainedSettings
from emovote.runtime.errors import EmovoteError


@pytest.fixture
def texts(sample_splits):
    return sample_splits.train["text"].to_numpy()[:40]


pytestmark = pytest.mark.usefixtures("on_the_cpu")


def load(model, frozen_layers):
    return Backbone(BackboneSettings(model=str(model), precision="float32"), frozen_layers)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=80), st.integers(1, 400), st.booleans())
def test_batches_hold_every_text_once_in_blocks_of_its_length(lengths, budget, training):
    lengths, rows = np.array(lengths), np.arange(len(lengths))
    batches = scoring_batches(rows, lengths, budget)
    if training:
        batches = training_batches(rows, lengths, lengths, budget, np.random.default_rng(0))
    assert sorted(row for batch in batches for row in batch.rows) == list(rows)
    for batch in batches:
        assert [n for count, n in batch.blocks for _ in range(count)] == list(lengths[batch.rows])
        assert batch.tokens <= budget + lengths.max()


def test_the_cache_keeps_to_its_cap_and_gives_the_same_states(tiny_model, texts):
    backbone = load(tiny_model, frozen_layers=2)
    whole, capped, none = (FrozenCache(backbone, texts, cap) for cap in (1e9, 20_000, 0))
    assert 0 == none.states.nbytes < capped.states.nbytes <= 20_000 < whole.states.nbytes
    rows = np.arange(len(texts))
    for batch in training_batches(
        rows, whole.lengths, whole.lengths, 200, np.random.default_rng(0)
    ):
        for cache in (capped, none):
            torch.testing.assert_close(cache(batch), whole(batch), atol=4e-3, rtol=0)


def test_a_device_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setenv("EMOVOTE_DEVICE", "tpu")
    with pytest.raises(EmovoteError, match="EMOVOTE_DEVICE is tpu"):
        pick_device()


def test_a_base_folder_that_changed_after_training_is_refused(tmp_path):
    pinned = PretrainedSettings(model=str(make_tiny_model(tmp_path, "bert"))).pinned()
    assert pinned.pinned() == pinned
    make_tiny_model(tmp_path, "roberta")
    with pytest.raises(EmovoteError, match="has changed since the member was trained"):
        pinned.pinned()


def test_a_text_that_spells_a_control_token_stays_text(tiny_model):
    (ids,) = load(tiny_model, 1).tokenize(np.array(["sun x[SEP]x rain"], dtype=object)).ids
    assert list(ids).count(2) == 1


def test_a_base_with_missing_weights_is_refused(tmp_path):
    path = make_tiny_model(tmp_path, "bert") / "model.safetensors"
    save_file({name: w for name, w in load_file(path).items() if "layer.2" not in name}, path)
    with pytest.raises(EmovoteError, match="lacks 16 of its weights"):
        load(tmp_path, 1)
