"""An encoder that is tuned by changes of low rank."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from base_models import make_base
from helpers import FOLD_0, assert_learnt, fit
from hypothesis import given
from hypothesis import strategies as st

from emovote.members.backbones import int8
from emovote.members.backbones.architectures import RESUMABLE
from emovote.members.backbones.batches import Batch
from emovote.members.contract.member import member_type
from emovote.members.training import loop, low_rank

WITH_INT8 = [False, True] if torch.cpu.get_capabilities().get("avx2") else [False]


pytestmark = pytest.mark.usefixtures("on_the_cpu")


@given(st.integers(0, 2**31), st.booleans(), st.sampled_from(WITH_INT8), st.booleans())
def test_outputs_and_gradients_are_those_of_the_merged_weights(seed, bias, in_int8, rotated):
    torch.manual_seed(seed)
    base = SimpleNamespace(dtype=torch.float32, int8=in_int8, rotated=rotated)
    layer = low_rank.LowRankLinear(torch.nn.Linear(64, 48, bias), 4, base)
    torch.nn.init.normal_(layer.up, std=0.04)
    tokens, gradient = torch.randn(2, 5, 64, requires_grad=True), torch.randn(2, 5, 48)
    exact = torch.nn.functional.linear(tokens, layer.weight + 8 * layer.up @ layer.down, layer.bias)
    sides = (
        (
            own,
            *torch.autograd.grad(
                own, [tokens, layer.down, layer.up, *[layer.bias] * bias], gradient
            ),
        )
        for own in (layer(tokens), exact)
    )
    for found, wanted in zip(*sides, strict=True):
        assert (found - wanted).norm() / wanted.norm() < (0.02 if in_int8 else 1e-5)


@pytest.mark.parametrize("name", [*RESUMABLE, "albert", "convbert", "gpt2", "t5", "xlm"])
def test_what_is_stored_scores_as_what_was_trained(make, tiny_model, train, tmp_path, name):
    member = make("encoder", model=make_base(tmp_path, name, tiny_model), rank=2, frozen_layers=0)
    base = member._load_base()
    before, network = copy.deepcopy(base.upper.state_dict()), member._network(base, 2).eval()
    inputs = member._inputs(base, train["text"].to_numpy()[:4], training=False)
    batch = Batch.of(np.arange(4), inputs.lengths)
    untrained = network(inputs(batch), batch)
    untrained.sum().backward()
    torch.optim.Adam(network.layers.parameters(), lr=0.002).step()
    trained = network(inputs(batch), batch)
    assert not torch.allclose(trained, untrained, atol=1e-2)
    matrices = [
        key for key, own in network.layers.named_parameters() if own.requires_grad and own.ndim > 1
    ]
    whole = name in ("gpt2", "mixtral", "qwen3_moe")
    assert {key.endswith((".up", ".down")) for key in matrices} == {not whole}
    network.plan(100)
    assert network.rate_factor == (1 if whole else 10)

    plain = type(network)(base, member._head(base, 2)).eval()
    assert network.stored_weights().keys() == plain.trainable().keys()
    plain.load_weights(network.stored_weights())
    torch.testing.assert_close(plain(inputs(batch), batch), trained, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(base.upper.state_dict(), before)  # the next fold starts from these


@pytest.mark.parametrize("in_int8", WITH_INT8)
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_it_learns_and_survives_saving(make, train, tmp_path, monkeypatch, in_int8, precision):
    monkeypatch.setattr(int8, "is_quick_on", lambda *_: True)
    changes = {"rank": 4, "int8": in_int8, "precision": precision}
    member = make("encoder", folds=1, **changes)
    out_of_fold = fit(member, train)
    assert_learnt(train, out_of_fold, FOLD_0)
    member.save(tmp_path)
    scores = member_type("encoder").load(tmp_path).score(train[::3])
    assert np.nanmean(np.abs(scores - out_of_fold[::3])) < 0.01


@pytest.mark.parametrize(("rank", "factor"), [(4, 5), (0, 1)])
def test_four_times_the_steps_get_half_the_rate(make, train, monkeypatch, rank, factor):
    rates, set_rate = set(), loop.set_rate

    def watched(optimizer, settings, epoch, step, steps):
        rates.update(group["peak_rate"] for group in optimizer.param_groups)
        assert steps == 8
        set_rate(optimizer, settings, epoch, step, steps)

    monkeypatch.setattr(loop, "set_rate", watched)
    monkeypatch.setattr(low_rank, "STEPS_AT_FULL_RATE", 2)
    schedule = {"folds": 1, "epochs": 8, "patience": 8, "batch_size": 10**6, "min_steps": 1}
    fit(make("encoder", rank=rank, learning_rate=1e-3, head_learning_rate=0.1, **schedule), train)
    assert sorted(rates) == pytest.approx([1e-3 * factor, 0.1])


def test_the_whole_task_trains_at_under_half_the_rate_at_which_it_collapses():
    assert low_rank.rate_factor(3270) < low_rank.RATE_FACTOR / 2
