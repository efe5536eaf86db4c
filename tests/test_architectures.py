"""Every way of running a model gives what transformers' own forward pass gives each text alone."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from base_models import make_base, stock_model, stock_states
from helpers import FOLD_0, assert_learnt, fit
from hypothesis import given
from hypothesis import strategies as st

from emovote.core import devices
from emovote.core.hub import load_tokenizer
from emovote.members.backbones.architectures import RESUMABLE, Outline
from emovote.members.backbones.backbone import Backbone, BackboneSettings
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.layer_counts import frozen_and_dropped, top_layer
from emovote.members.contract.member import member_type
from emovote.members.kinds.llm import PROMPT
from emovote.runtime.errors import EmovoteError

VARIANTS = ("deberta-v3", "embeddinggemma", "gemma3", "qwen3-both-ways")
WITHOUT_SHORTCUTS = ("bart", "convbert", "t5")  # ConvBERT's output would change with padding
CAUSAL = ("gemma2", "gemma3", "llama", "mistral", "qwen2", "qwen3", "gpt2", "mamba", "opt")


pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.fixture
def base(tmp_path, tiny_model):
    return lambda name, *scale: make_base(tmp_path / name, name, tiny_model, *scale)


@pytest.fixture
def texts(train):
    """Of several lengths, one of them twice in a row, and one longer than any window."""
    return np.array([*train["text"][:4], train["text"][3], " ".join(train["text"][:4])], object)


def as_on_each_device(monkeypatch):
    for gpu in (False, True):
        monkeypatch.setattr(devices, "is_gpu", lambda _, gpu=gpu: gpu)
        yield


def assert_runs_as_stock(model, stock, texts, frozen, dropped, monkeypatch):
    """Its states, and the gradients of its upper layers."""
    backbone = Backbone(BackboneSettings(model=model, precision="float32"), frozen, dropped)
    tokens = backbone.tokenize(texts)
    batch, gradients = Batch.of(np.arange(len(texts)), tokens.lengths), []
    expected = torch.cat(stock_states(stock, tokens.ids))
    for _ in as_on_each_device(monkeypatch):
        layers = copy.deepcopy(backbone.upper).requires_grad_(True)
        given = backbone.run_frozen(tokens, batch) if backbone.splits else tokens(batch)
        found = backbone.run_upper(layers, given, batch)
        torch.testing.assert_close(found, expected, atol=2e-5, rtol=0)
        if len(layers):
            found[:, :3].sum().backward()
            gradients.append([own.grad for own in layers.parameters() if own.grad is not None])
    if gradients:
        assert any(own.any() for own in gradients[0])
        torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", [*RESUMABLE, *VARIANTS, *WITHOUT_SHORTCUTS])
def test_an_encoder_gives_the_stock_models_states(base, texts, name, monkeypatch):
    model = base(name)
    assert_runs_as_stock(model, stock_model(model), texts, 2, 0, monkeypatch)


@pytest.mark.parametrize("name", ["albert", "xlm", "deberta-v2", "modernbert"])
@pytest.mark.parametrize("frozen", [0, 1, 3])
def test_it_can_be_tuned_or_frozen_whole(base, texts, name, frozen, monkeypatch):
    model = base(name)
    assert_runs_as_stock(model, stock_model(model), texts, frozen, 0, monkeypatch)


@pytest.mark.parametrize("name", ["distilbert", "mpnet", "eurobert", "convbert"])
def test_dropped_layers_leave_the_stock_model_of_that_depth(base, texts, name, monkeypatch):
    model = base(name)
    assert_runs_as_stock(model, stock_model(model, num_hidden_layers=2), texts, 1, 1, monkeypatch)


@pytest.mark.parametrize("name", CAUSAL)
def test_an_llm_pools_the_stock_models_states(make, base, texts, name, monkeypatch):
    member = make("llm", model=base(name), activation_checkpointing=True)
    member.settings.check_resources()
    loaded = member._load_base()
    width = loaded.model.get_input_embeddings().embedding_dim
    network, inputs = member._network(loaded, width).train(), member._inputs(loaded, texts, True)
    torch.nn.init.eye_(network.head.weight)
    torch.nn.init.zeros_(network.head.bias)
    batch = Batch.of(np.arange(len(texts)), inputs.lengths)
    ids = loaded.tokenizer([PROMPT + text for text in texts]).input_ids
    alone = [own.mean(dim=0) for own in stock_states(stock_model(member.settings.model), ids)]
    for _ in as_on_each_device(monkeypatch):
        pooled = network(inputs(batch), batch)
        torch.testing.assert_close(pooled, torch.stack(alone), atol=2e-5, rtol=0)
        pooled.sum().backward()
    assert all(own.grad.any() for name, own in network.trainable().items() if "lora_E" in name)


@pytest.mark.parametrize(
    ("kind", "name", "changes"),
    [
        ("encoder", "modernbert", {"precision": "bfloat16", "int8": True}),
        ("encoder", "deberta-v3", {"precision": "bfloat16", "cache_gb": 2e-5}),
        ("encoder", "albert", {"frozen_layers": "10/12", "dropped_layers": "1/12"}),
        ("encoder", "qwen3", {"pooling": ["last", "max"]}),
        ("bert", "mpnet", {"epochs": 8}),
        ("llm", "gpt2", {"learning_rate": 0.01}),
    ],
    ids=str,
)
def test_a_member_learns_on_it_and_survives_saving(
    make, base, train, tmp_path, kind, name, changes
):
    member = make(kind, model=base(name, 0.03), folds=1, **{"learning_rate": 3e-3} | changes)
    out_of_fold = fit(member, train)
    assert_learnt(train, out_of_fold, FOLD_0)
    member.save(tmp_path / "saved")
    scores = member_type(kind).load(tmp_path / "saved").score(train[::3])
    np.testing.assert_allclose(scores, out_of_fold[::3], atol=0.05)


def test_an_empty_text_has_a_state_though_the_tokenizer_adds_nothing(make, base):
    path = Path(base("qwen3"), "tokenizer.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"post_processor": None}))
    member = make("embedding", model=str(path.parent))
    assert member._backbone.tokenizer("").input_ids == []
    assert np.isfinite(member._prepare(np.array(["", "sun"], dtype=object))).all()


@given(st.integers(1, 48), st.integers(0, 11), st.integers(0, 11), st.booleans())
def test_shares_suit_any_depth_and_are_exact_for_their_own(depth, frozen, dropped, divisible):
    dropped = min(dropped, 11 - frozen)
    shares, outline = (f"{frozen}/12", f"{dropped}/12", "model"), Outline(depth, divisible, None)
    assert frozen_and_dropped(*shares, Outline(12, True, None)) == (frozen, dropped)
    found = frozen_and_dropped(*shares, outline)
    assert min(found) >= 0
    assert sum(found) < depth
    assert frozen_and_dropped(*found, "model", outline) == found
    assert frozen_and_dropped("12/12", 0, "model", outline) == (depth, 0)
    layer = top_layer(f"{frozen + 1}/12", "model", outline)
    assert abs(layer - (frozen + 1) / 12 * depth) < 1 if divisible else layer == depth


@pytest.mark.parametrize(
    ("kind", "name", "changes", "message"),
    [
        ("embedding", "mpnet", {"layer": 8}, r"3 layers, not 8\. Set layer to 3 or less.*here 2"),
        ("embedding", "albert", {"layer": 2}, "only as a whole. Set layer to 3"),
        ("encoder", "mpnet", {"frozen_layers": 10}, "must add up to 2 or less"),
        ("encoder", "albert", {"frozen_layers": 1}, "Set frozen_layers and dropped_layers to 0"),
        ("encoder", "mpnet", {"max_tokens": 129}, "takes up to 128"),
        ("encoder", "mpnet", {"max_tokens": 16, "prefix": "sun " * 12}, "leaves a text no room"),
        ("llm", "t5", {}, "no causal language model"),
    ],
    ids=str,
)
def test_check_gives_the_values_to_use(make, base, kind, name, changes, message):
    with pytest.raises(EmovoteError, match=message):
        make(kind, model=base(name), **changes).settings.check_resources()


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("bert", {"head": "gated"}),
        ("encoder", {"pooling": ["cls"]}),
        ("embedding", {"pooling": ["cls"]}),
    ],
)
def test_a_first_token_that_sees_nothing_is_refused(make, base, kind, changes):
    make(kind, model=base("mpnet"), **changes).settings.check_resources()
    with pytest.raises(EmovoteError, match="sees none of the text"):
        make(kind, model=base("qwen3"), **changes).settings.check_resources()


def test_a_tokenizer_that_would_cut_off_the_start_is_refused(make, base):
    model = base("llama")
    transformers.AutoTokenizer.from_pretrained(model, truncation_side="left").save_pretrained(model)
    make("llm", model=model).settings.check_resources()
    with pytest.raises(EmovoteError, match="Set long_texts to whole"):
        make("llm", model=model, long_texts="start").settings.check_resources()


@pytest.mark.parametrize("name", ["deberta", "t5", "bart", "xlm"])
def test_it_runs_in_half_precision_and_without_dropout(make, base, texts, name):
    member = make("encoder", model=base(name), precision="bfloat16", dropout=0, frozen_layers=0)
    backbone = member._load_base()
    network, inputs = member._network(backbone, 2).train(), member._inputs(backbone, texts, False)
    batch = Batch.of(np.arange(len(texts)), inputs.lengths)
    assert not network.has_dropout
    assert torch.equal(network(inputs(batch), batch), network(inputs(batch), batch))


def test_check_lists_the_modules_that_a_model_has(make, base):
    adalora = make("llm").settings.adalora.model_dump() | {"modules": ["q_proj"]}
    with pytest.raises(EmovoteError, match=r"set to all, it gets \[c_attn, c_proj, c_fc\]"):
        make("llm", model=base("gpt2"), adalora=adalora).settings.check_resources()


def test_a_model_that_reads_no_text_or_needs_its_own_code_is_refused(make, tmp_path):
    transformers.ViTConfig(num_hidden_layers=1).save_pretrained(tmp_path)
    with pytest.raises(EmovoteError, match="is a vit model, which reads no text"):
        make("encoder", model=str(tmp_path))
    own = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(own))
    with pytest.raises(EmovoteError, match="needs code of its own"):
        make("encoder", model=str(tmp_path))


def test_a_tokenizer_that_comes_only_as_a_sentencepiece_file_loads(tmp_path, sample_splits):
    """As DeBERTa-v3's does."""
    transformers.DebertaV2Config().save_pretrained(tmp_path)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sample_splits.train["text"]),
        model_prefix=tmp_path / "spm",
        vocab_size=300,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "spm.model"))
    found = load_tokenizer(str(tmp_path))("what a day", add_special_tokens=False)["input_ids"]
    assert found == pieces.encode("what a day")
