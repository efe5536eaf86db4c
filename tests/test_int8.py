import sys

import numpy as np
import pytest
import torch
from base_models import make_base
from helpers import ROOT, assert_learnt, fit, run
from hypothesis import given
from hypothesis import strategies as st

from emovote.core.devices import pick_dtype
from emovote.members.backbones import int8

CPU = torch.device("cpu")
DTYPES = [torch.float32, pick_dtype("auto", CPU)]
pytestmark = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs AVX2")


@pytest.mark.parametrize(
    ("feature", "quick"), [("avx2", False), ("avx_vnni", True), ("avx512_vnni", True)]
)
def test_it_is_used_only_with_vnni(monkeypatch, feature, quick):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    assert int8.is_quick_on(CPU, torch.float32) == quick


@given(st.integers(0, 2**31), st.sampled_from(DTYPES), st.booleans(), st.sampled_from([63, 64, 72]))
def test_each_token_is_near_the_exact_product_whatever_else_is_in_its_batch(
    seed, dtype, rotated, width
):
    torch.manual_seed(seed)
    linear = torch.nn.Linear(width, 48).requires_grad_(False)
    linear.bias.zero_()
    tokens = (torch.randn(1, 7, width) * 10.0 ** torch.arange(-3, 4)[:, None]).to(dtype)
    exact, layer = (
        linear(tokens.float()),
        int8.Int8Linear(linear.weight, linear.bias, rotated).to(dtype),
    )
    found = layer(tokens)
    assert ((found - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < 0.03
    assert torch.equal(layer(tokens[:, 2:3]), found[:, 2:3])
    assert not layer(tokens * 0).any()


def test_rotation_saves_the_other_states_from_one_huge_one():
    torch.manual_seed(0)
    weight, tokens = torch.randn(48, 256), torch.randn(50, 256)
    tokens[:, 7], weight[:, 7] = 100, 0
    exact = tokens @ weight.T
    plain, rotated = (
        (int8.Int8Linear(weight, rotated=own)(tokens) - exact).norm() for own in (False, True)
    )
    assert rotated < plain / 2


@pytest.mark.parametrize("kind", ["embedding", "encoder"])
def test_a_new_roberta_is_rotated_and_a_stored_one_stays_as_it_was(
    make, tiny_model, tmp_path, kind
):
    assert make(kind, int8=True).settings.int8 is True
    model = make_base(tmp_path, "xlm-roberta", tiny_model)
    assert make(kind, model=model).settings.int8 is False
    member = make(kind, model=model, int8=True)
    stored = member.stored_part(member.settings.model_dump())
    assert stored["int8"] == "rotated"
    earlier = type(member)(member.stored_type(**stored | {"int8": True}), member.emotions)
    assert earlier.settings.int8 is True


def test_the_largest_products_do_not_overflow_without_vnni(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    script = (
        "import torch; from emovote.members.backbones.int8 import Int8Linear;"
        "layer = torch.nn.Linear(64, 64).requires_grad_(False);"
        "layer.weight.fill_(1); layer.bias.fill_(3);"
        "print(Int8Linear(layer.weight, layer.bias)(torch.ones(64, 64)).mean().item())"
    )
    assert float(run(ROOT, sys.executable, "-c", script)) == pytest.approx(67, abs=1)


@pytest.mark.parametrize("kind", ["embedding", "encoder", "bert"])
def test_a_member_scores_alike_on_a_machine_without_it(make, train, kind, monkeypatch):
    monkeypatch.setenv("EMOVOTE_DEVICE", "cpu")
    monkeypatch.setattr(int8, "is_quick_on", lambda *_: True)
    member, elsewhere = (make(kind, folds=2, int8=True) for _ in range(2))
    fit(member, train)
    scores = member.score(train)
    assert_learnt(train, scores)
    np.testing.assert_allclose(member.score(train[7:8]), scores[7:8], atol=1e-3)

    monkeypatch.setattr(int8, "is_quick_on", lambda *_: False)
    elsewhere.tensors = member.tensors
    assert 0 < np.nanmean(np.abs(elsewhere.score(train) - scores)) < 0.01
