"""The student's maths: its file, its optimizer, its vocabulary and its copies."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import tokenizers
import torch
from hypothesis import given
from hypothesis import strategies as st

from emovote.ensemble.weights import regression
from emovote.model.languages import Identifier, learn_profiles
from emovote.student import neighbours, vocabulary
from emovote.student.altering import Sources
from emovote.student.network import Network
from emovote.student.onnx_file import to_onnx
from emovote.student.optimizer import evened
from emovote.student.training import batches
from emovote.student.vocabulary import Vocabulary


@pytest.mark.parametrize("layers", [0, 2])
@torch.no_grad()
def test_the_file_computes_what_the_network_does(layers):
    torch.manual_seed(0)
    network = Network(torch.randn(300, 24), 32, layers, 6, 8).eval()
    for weight in network.parameters():
        weight += torch.randn_like(weight) * (0.1 if weight.shape[0] > 4 else 0.4)
    kept, places = np.arange(0, 300, 3), torch.randint(100, (40, 45))
    mask = torch.arange(45) < torch.randint(1, 46, (40, 1))
    file = to_onnx(network, kept, [(3 * places, mask)], ["a", "b", "c"])
    onnx.checker.check_model(model := onnx.load_from_string(file), full_check=True)
    assert {node.domain for node in model.graph.node} == {""}

    inputs = {"input_ids": places.numpy(), "attention_mask": mask.long().numpy()}
    found = np.stack(onnxruntime.InferenceSession(file).run(None, inputs), axis=-1) / [1, 3]
    expected = network(3 * places, mask)[0].sigmoid().view(40, 3, 2).numpy()
    assert np.abs(found - expected).mean() < 0.06 * expected.std(axis=0).mean()
    length = int(mask[0].sum())
    unpadded = network(3 * places[:1, :length], mask[:1, :length])[0].sigmoid().view(3, 2)
    np.testing.assert_allclose(unpadded, expected[0], atol=1e-5)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_a_step_keeps_its_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    middle = left.T @ evened(left * torch.linspace(0.05, 1, 16) @ right) @ right.T
    assert 0.6 < middle.diag().min() < middle.diag().max() < 1.25
    assert (middle - middle.diag().diag()).abs().max() < 1e-3


@given(st.lists(st.integers(1, 60), max_size=80), st.integers(1, 500))
def test_batches_hold_every_text_once(lengths, size):
    lengths = np.array(lengths, dtype=int)
    parts = batches(lengths, size, np.random.default_rng(0))
    assert sorted(row for part in parts for row in part) == list(range(len(lengths)))
    assert all(lengths[part].sum() <= 1.5 * size + 60 for part in parts)


def test_neighbours_are_the_nearest_of_their_kind():
    torch.manual_seed(0)
    embeddings, kinds = torch.randn(5001, 8), np.arange(5001) % 2
    kinds[-1] = 2
    choices, used = np.arange(100, 5001), np.array([100, 101, 4999, 5000])
    found = neighbours.nearest(embeddings, used, choices, kinds)
    unit = torch.nn.functional.normalize(embeddings - embeddings.mean(dim=0)).numpy()
    for token in used[:-1]:
        others = choices[(kinds[choices] == kinds[token]) & (choices != token)]
        assert set(found[token]) == set(others[np.argsort(-unit[others] @ unit[token])[:16]])
    assert set(found[5000]) == {5000}


@pytest.fixture(scope="module", params=["WordPiece", "Unigram", "BPE"])
def words(request, sample_splits):
    """A tokenizer of each sort, trained on the sample's three languages."""
    kind, pre, decoders = request.param, tokenizers.pre_tokenizers, tokenizers.decoders
    tokenizer = tokenizers.Tokenizer(getattr(tokenizers.models, kind)())
    tokenizer.pre_tokenizer, tokenizer.decoder, options = {
        "WordPiece": (pre.BertPreTokenizer(), decoders.WordPiece(), {}),
        "Unigram": (pre.Metaspace(), decoders.Metaspace(), {"unk_token": "[UNK]"}),
        "BPE": (pre.ByteLevel(), decoders.ByteLevel(), {}),
    }[kind]
    trainer = getattr(tokenizers.trainers, f"{kind}Trainer".replace("BPE", "Bpe"))
    options |= {"vocab_size": 1500, "special_tokens": ["[UNK]"], "show_progress": False}
    tokenizer.train_from_iterator(sample_splits.train["text"], trainer(**options))
    return Vocabulary(tokenizer.to_str(), 10**6)


def test_a_smaller_vocabulary_cuts_the_training_texts_as_before(words, sample_splits, monkeypatch):
    monkeypatch.setattr(vocabulary, "ALWAYS", 1)
    english = sample_splits.train.query("language == 'eng'")
    sources = Sources(english[:20], words)
    kept = words.choose(len(words.pieces) // 2, sources.used(), Identifier(learn_profiles(english)))
    smaller = words.restricted(kept)
    for text, tokens in zip(sources.texts, sources.tokens, strict=True):
        assert kept[smaller.encode(text).ids].tolist() == tokens[:, 0].tolist()
    if isinstance(words.tokenizer.model, tokenizers.models.BPE):
        assert len(kept) == len(words.pieces)
        return
    assert smaller.get_vocab_size() == len(words.pieces) // 2
    lost = {
        language: 1 - np.isin(Sources(rows[20:], words).used(), kept).mean()
        for language, rows in sample_splits.train.groupby("language")
    }
    assert 2 * lost["eng"] < min(lost["deu"], lost["esp"])


def test_a_copy_changes_its_swapped_words_alone(words, monkeypatch):
    monkeypatch.setattr("emovote.student.altering.JOINED_SHARE", 0)
    rows = pd.DataFrame({"text": ["I won't, a  end"], "language": "eng"})
    sources, rng = Sources(rows, words), np.random.default_rng(0)
    swapped, other = (words.tokenizer.encode(f"I {own}").ids[-1] for own in ("a", "the"))
    similar = np.arange(len(words.pieces))[:, None]
    similar[swapped] = other
    assert sources.copies(1, similar, 0, rng)["text"][0] == "I won't, a  end"
    expected = f"I won't, {words.pieces[other]}  end"
    assert set(sources.copies(5, similar, 2, rng)["text"]) == {expected} != {rows["text"][0]}


def test_regression_finds_the_mixture_behind_the_labels():
    scores = np.random.default_rng(0).random((4, 20_000, 2))
    gold = 0.7 * scores[0] + 0.3 * scores[1] + [0.2, -0.1]
    scores[1, :500], scores[3], gold[-500:] = np.nan, np.nan, np.nan
    np.testing.assert_allclose(regression(gold, scores), [0.7, 0.3, 0, 0], atol=0.01)
    assert not regression(np.full_like(gold, np.nan), scores).any()
