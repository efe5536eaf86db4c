"""The GPU path's logic, as far as a CPU can show it. No test here runs on a GPU."""

import os
import re
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from chat_server import ChatServer
from helpers import FOLD_0, ROOT, assert_learnt, fit, run, unpack_every_kind
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

import emovote
from emovote.core import devices, hub
from emovote.members.backbones import attention, passes
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.padding import padding_for
from emovote.members.backbones.tokens import Tokens
from emovote.members.contract.member import member_type
from emovote.members.kinds import llm
from emovote.members.training import steps
from emovote.members.training.neural import BATCHES_PER_TURN
from emovote.pipeline.checks.gpu import require_usable_gpu
from emovote.runtime.errors import EmovoteError

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))
SHORT = {"folds": 1, "epochs": 1}


pytestmark = pytest.mark.usefixtures("on_the_cpu")


def batch_of(lengths):
    return Batch.of(np.arange(len(lengths)), np.array(lengths))


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.names.append(operation.__name__)
        return operation(*arguments, **options or {})


def attend(lengths, gpu, causal=False, **options):
    """The output and the gradients, with two heads to each key."""
    torch.manual_seed(0)
    parts = [torch.randn(1, heads, sum(lengths), 8, requires_grad=True) for heads in (4, 2, 2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "is_gpu", lambda _: gpu)
        module, batch = SimpleNamespace(is_causal=causal), batch_of(lengths)
        output, _ = attention._attend(module, *parts, None, batch=batch, scaling=0.4, **options)
    return output, torch.autograd.grad((output * torch.randn(output.shape)).sum(), parts)


@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=6),
    st.booleans(),
    st.none() | st.integers(1, 24),
    st.sampled_from([None, 0.5]),
)
def test_one_call_gives_what_the_blocks_give(lengths, causal, window, softcap):
    options = {"causal": causal, "sliding_window": window, "softcap": softcap}
    found, expected = (attend(lengths, gpu, **options) for gpu in (True, False))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_a_gpus_operations_do_not_grow_with_the_blocks():
    def counted(lengths, gpu):
        attend(lengths, gpu)  # a batch's first layer also makes its mask
        with Operations() as operations:
            attend(lengths, gpu)
        return operations.names

    few, many = (counted(lengths, True) for lengths in ([3, 9], list(range(1, 14))))
    assert few == many
    assert sum("scaled_dot_product" in name for name in many) == 2  # forward and backward
    assert len(counted(list(range(1, 14)), False)) > 5 * len(many)


def test_a_batch_that_would_be_nearly_all_padding_gets_none(monkeypatch):
    monkeypatch.setattr(devices, "is_gpu", lambda _: True)
    assert padding_for(batch_of([4] * 200 + [128]), CPU)
    assert not padding_for(batch_of([4] * 200 + [4000]), CPU)


@pytest.mark.parametrize(
    ("capability", "architecture", "dtype"),
    [
        ((9, 0), "gemma2", torch.bfloat16),
        ((7, 5), "xlm-roberta", torch.float16),
        ((7, 5), "gemma3_text", torch.float32),
        ((7, 5), "t5", torch.float32),
        ((6, 1), "bert", torch.float32),
    ],
)
def test_the_precision_suits_the_card_and_the_model(monkeypatch, capability, architecture, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(
        torch.cuda,
        "is_bf16_supported",
        lambda including_emulation=True: including_emulation or capability[0] >= 8,
    )
    assert devices.pick_dtype("auto", CUDA, architecture) == dtype


def one_steps_gradients(member, train, shrink=1.0):
    examples, base = member.examples(train[:12]), member._load_base()
    torch.manual_seed(0)
    network, inputs = member._network(base, 6), member._inputs(base, examples.texts, True)
    network.head.weight.data *= shrink
    team = steps.Team()
    stepping = steps.Steps(
        steps.Job(member.settings, inputs, examples.levels, team), network.eval()
    )
    stepping.set_gradients(batch_of(inputs.lengths))
    return network.layers[0].intermediate.dense.weight.grad, stepping.scale


@pytest.mark.parametrize(("scale", "kept"), [(1.0, False), (2.0**16, True), (2.0**40, True)])
def test_float16_keeps_small_gradients_and_backs_off(make, train, monkeypatch, scale, kept):
    monkeypatch.setattr(steps, "FLOAT16_SCALE", scale)
    expected, _ = one_steps_gradients(make("encoder"), train, shrink=1e-4)
    found, last = one_steps_gradients(make("encoder", precision="float16"), train, shrink=1e-4)
    assert ((found - expected).norm() < 0.01 * expected.norm()) == kept
    assert (last < scale) == (scale == 2.0**40)


def test_an_llm_prunes_and_learns_in_float16_though_gradients_overflow(make, train, monkeypatch):
    monkeypatch.setattr(steps, "FLOAT16_SCALE", 2.0**26)
    monkeypatch.setattr(devices, "is_gpu", lambda _: True)
    member = make("llm", folds=1, precision="float16", epochs=4)
    assert_learnt(train, fit(member, train), FOLD_0)
    assert member.curve[-1]["mean_rank"] == 8


@pytest.mark.parametrize("kind", ["embedding", "encoder"])
def test_states_that_outgrow_float16_are_an_error_and_no_missing_score(make, train, kind):
    member = make(kind, precision="float16", **SHORT if kind == "encoder" else {})
    fit(member, train[:36])
    backbone = member._base if kind == "encoder" else member._backbone
    backbone.frozen[0].intermediate.dense.bias.fill_(60_000)
    backbone.frozen[0].output.dense.weight.fill_(1)
    with pytest.raises(EmovoteError, match=r"overflowed float16.*precision to float32"):
        member.score(train[:3])


def small_card(monkeypatch, suggested, holds):
    """A card that runs out of memory when a pass has more than it `holds`. Returns the passes."""
    call, seen = Tokens.__call__, []

    def limited(self, batch):
        if batch.tokens > holds():
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        seen.append(batch.tokens)
        return call(self, batch)

    monkeypatch.setattr(Tokens, "__call__", limited)
    for module in (passes, llm):
        monkeypatch.setattr(module, "card_tokens", lambda _: suggested)
    return seen


@pytest.mark.parametrize("kind", ["embedding", "encoder", "llm"])
def test_passes_grow_and_shrink_to_the_card_and_change_no_result(make, train, monkeypatch, kind):
    tuning = SHORT | {"pass_tokens": 64, "batch_size": 80}
    changes = {"embedding": {}, "encoder": tuning | {"dropout": 0, "cache_gb": 0}, "llm": tuning}

    def scores():
        member = make(kind, **changes[kind])
        return np.stack([fit(member, train), member.score(train)])

    expected = scores()
    seen = small_card(monkeypatch, 32_000, lambda: 400)
    np.testing.assert_allclose(scores(), expected, atol=2e-3)
    assert max(seen) > 150


def test_with_dropout_a_step_is_cut_alike_on_every_card(make, train, monkeypatch):
    changes = SHORT | {"pass_tokens": 64, "batch_size": 80, "dropout": 0.3}
    expected = fit(make("encoder", **changes), train)
    small_card(monkeypatch, 32_000, lambda: 10_000)
    np.testing.assert_allclose(fit(make("encoder", **changes), train), expected, atol=2e-3)


@pytest.mark.parametrize("room", [10_000, 300])
def test_activations_are_recomputed_only_if_memory_runs_short(make, train, monkeypatch, room):
    member = make("llm", activation_checkpointing="auto", batch_size=80, **SHORT)
    base = member._load_base()
    monkeypatch.setattr(member, "_load_base", lambda: base)
    small_card(monkeypatch, 32_000, lambda: room * (1 + 9 * base.model.is_activation_checkpointing))
    fit(member, train)
    assert base.model.is_activation_checkpointing == (room == 300)


def test_a_card_that_holds_no_pass_says_so(make, train, monkeypatch):
    small_card(monkeypatch, 32_000, lambda: 1)
    with pytest.raises(EmovoteError, match="ran out of memory"):
        fit(make("embedding"), train)


@pytest.mark.parametrize("kind", ["embedding", "encoder", "llm"])
def test_the_mps_cache_is_emptied_every_few_passes(make, train, monkeypatch, kind):
    """Each loop tells of its passes, which here claim to be on MPS."""
    member = make(kind, **{} if kind == "embedding" else SHORT)
    seen, emptied, after_pass = small_card(monkeypatch, 0, lambda: 10_000), [0], devices.after_pass
    for module in [own for name, own in sys.modules.items() if name.startswith("emovote.members")]:
        if hasattr(module, "after_pass"):
            monkeypatch.setattr(module, "after_pass", lambda _: after_pass(MPS))
    monkeypatch.setattr("emovote.members.backbones.batches.SCORING_TOKENS_ON_A_CPU", 32)
    monkeypatch.setattr(devices.gc, "collect", lambda: 0)
    monkeypatch.setattr(torch.mps, "synchronize", lambda: None)
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: emptied.append(len(seen)))
    fit(member, train[:120])
    member.score(train)
    assert len(seen) > 40
    # Scoring takes in a turn's batches before it runs them.
    assert np.diff([*emptied, len(seen)]).max() <= devices.PASSES_KEPT_ON_MPS + BATCHES_PER_TURN


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One with a stand-in for NVIDIA's tool, and a torch that is built for CUDA 13."""
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'Tesla T4, 535.104.05'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("EMOVOTE_DEVICE")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: False)
    return tool


def raising(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


@pytest.mark.parametrize("way_out", [("EMOVOTE_DEVICE", "cpu"), ("CUDA_VISIBLE_DEVICES", "")])
def test_check_explains_an_old_driver(machine, monkeypatch, way_out):
    old = "The NVIDIA driver on your system is too old (found version 12020). Please update it."
    monkeypatch.setattr(torch.cuda, "init", raising(old))
    with pytest.raises(EmovoteError, match=r"CUDA 13.*T4 with driver 535.*too old.*DEVICE=cpu"):
        require_usable_gpu()
    monkeypatch.setenv(*way_out)
    require_usable_gpu()


def test_check_explains_a_card_that_torch_has_no_code_for(machine, monkeypatch):
    card = {"is_available": True, "get_device_name": "Tesla V100", "get_device_capability": (7, 0)}
    for name, value in (card | {"get_arch_list": ["sm_75", "sm_80"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    monkeypatch.setattr(torch, "ones", raising("CUDA error: no kernel image is available\nMore"))
    with pytest.raises(EmovoteError, match=r"V100.*no kernel image.*is sm_70.*for sm_75 sm_80"):
        require_usable_gpu()


def test_check_tells_of_a_card_beside_a_cpu_build_and_of_no_other(machine, monkeypatch, capsys):
    monkeypatch.setattr(torch.version, "cuda", None)
    require_usable_gpu()
    assert re.search(r"Tesla T4.*built without CUDA(.|\n)*run on cpu", capsys.readouterr().err)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    machine.write_text("#!/bin/sh\necho 'No devices were found'\nexit 6\n")
    require_usable_gpu()
    assert capsys.readouterr().err == "Pretrained models will run on cpu.\n"


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    with ChatServer() as server:
        model = unpack_every_kind(tmp_path_factory.mktemp("every-kind"), server.address)
        yield lambda: emovote.load(model, {server.address: None})


@pytest.mark.parametrize("warned", [True, False], ids=["little is free", "it runs out"])
def test_members_that_do_not_fit_together_label_in_turn(every_kind, monkeypatch, warned):
    texts, load = ["Ich bin so froh", "I am afraid"], hub.load_pretrained
    expected, alive, overfull = every_kind().predict(texts, scores=True), weakref.WeakSet(), []

    def room_for_one(kind, *given, **options):
        """It counts the base models that are really still in memory."""
        if "AutoModel" not in kind.__name__:
            return load(kind, *given, **options)
        if alive:
            overfull.append(kind)
            raise torch.OutOfMemoryError("CUDA out of memory")
        model, report = load(kind, *given, **options)
        alive.add(model.get_input_embeddings())
        return model, report

    monkeypatch.setattr(hub, "load_pretrained", room_for_one)
    monkeypatch.setattr(devices, "free_memory", lambda _: 1 if warned and alive else 1e12)
    assert every_kind().predict(texts, scores=True).equals(expected)
    assert bool(overfull) != warned


def test_a_stored_member_without_bitsandbytes_names_it(make, tmp_path, monkeypatch):
    make("llm", four_bit=True).save(tmp_path)
    monkeypatch.setattr(llm, "find_spec", lambda _: None)
    with pytest.raises(EmovoteError, match="pip install bitsandbytes"):
        member_type("llm").load(tmp_path).load_base()


def test_the_benchmark_runs_at_a_tiny_size(tmp_path):
    printed = run(tmp_path, sys.executable, ROOT / "benchmarks/gpu.py", "--tiny")
    assert printed.count("\n  ok ") == 10
    assert len(re.findall(r"emovote +[\d,]+ tokens/s\n +Trainer +[\d,]+ tokens/s", printed)) == 3
    assert "8 texts, of 32 tokens on average" in printed
