import math

import numpy as np
import pytest
import torch
from helpers import FOLD_0, assert_learnt, fit, read_params
from hypothesis import given
from hypothesis import strategies as st

from emovote.members.backbones.batches import Batch
from emovote.members.kinds.bert import BertSettings, GatedHead
from emovote.members.training.objectives import bce, macro_f1, zlpr
from emovote.members.training.optimizer import make_optimizer, set_rate

PAPER = read_params()["models"]["bert"]["bert_paper"]


@given(
    st.lists(
        st.tuples(st.floats(-20, 20), st.sampled_from([0, 1, math.nan])), min_size=1, max_size=6
    )
)
def test_the_losses_follow_their_formulas_and_skip_unknown_cells(cells):
    logits, targets = torch.tensor(cells, dtype=torch.float64).T[:, None, :, None]
    negatives = [math.exp(score) for score, label in cells if label == 0]
    positives = [math.exp(-score) for score, label in cells if label == 1]
    expected = math.log1p(sum(negatives)) + math.log1p(sum(positives))
    assert float(zlpr(logits, targets)) == pytest.approx(expected, abs=1e-9)
    assert float(bce(logits, targets)) == pytest.approx(
        sum(map(math.log1p, negatives + positives)), abs=1e-6
    )


def test_zlpr_does_not_overflow():
    logits = torch.tensor([[[1e4], [-1e4], [5.0]]], requires_grad=True)
    zlpr(logits, torch.tensor([[[0], [1], [math.nan]]])).backward()
    assert logits.grad.flatten().tolist() == [1, -1, 0]


@pytest.mark.parametrize("head", ["gated", "cls"])
@pytest.mark.parametrize("loss", ["bce", "zlpr"])
def test_every_head_learns_with_every_loss(make, train, head, loss):
    scores = fit(make("bert", head=head, loss=loss, folds=1), train)
    assert_learnt(train, scores, FOLD_0)


def test_the_gate_chooses_between_the_text_and_the_emotion_names():
    torch.manual_seed(0)
    head, hidden = GatedHead(torch.randn(3, 32), outputs=4), torch.randn(7, 32)
    batch = Batch.of(np.arange(2), np.array([3, 4]))
    head.classifier = torch.nn.Identity()
    cls = hidden[[0, 3]]
    other_words = hidden.index_fill(0, torch.tensor([2, 5]), 1)
    assert not torch.allclose(head(hidden, batch), head(other_words, batch))  # through the BiGRU

    torch.nn.init.constant_(head.gate.bias, 100)
    torch.testing.assert_close(head(hidden, batch), head.from_text(cls))
    torch.nn.init.constant_(head.gate.bias, -100)
    attended = torch.nn.functional.scaled_dot_product_attention(cls, head.names, head.names)
    torch.testing.assert_close(head(hidden, batch), head.from_names(attended))


def test_the_papers_rate_falls_tenfold_every_ten_epochs(make):
    member, settings = make("bert"), BertSettings(**PAPER)
    optimizer = make_optimizer(member._network(member._load_base(), 2), settings)
    rates = []
    for epoch in (0, 9, 10, 20):
        set_rate(optimizer, settings, epoch, step=epoch * 87, steps=30 * 87)
        (rate,) = {group["lr"] for group in optimizer.param_groups}
        rates.append(rate)
    assert rates == pytest.approx([3e-5, 3e-5, 3e-6, 3e-7])


def test_the_head_starts_from_xaviers_distribution(make, train):
    member = make("bert", folds=1, epochs=1, learning_rate=1e-12, head_learning_rate=1e-12)
    fit(member, train)
    gate = member.tensors["fold0/head.gate.weight"]
    assert gate.std() == pytest.approx((2 / sum(gate.shape)) ** 0.5, rel=0.02)
    assert np.abs(member.tensors["fold0/head.gate.bias"]).max() < 1e-9


def test_the_stopping_f1_uses_its_threshold():
    targets, probabilities = np.array([[[1.0]], [[0.0]]]), np.array([[[0.45]], [[0.1]]])
    assert (macro_f1(targets, probabilities, 0.4), macro_f1(targets, probabilities, 0.5)) == (1, 0)
