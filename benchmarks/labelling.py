"""In a finished `cpu` workspace: labelling in bulk with its tuned encoder, beside
sentence-transformers and transformers' `pipeline` on the same layers and weights.

python benchmarks/labelling.py [small] [mixed] [short] [long] [score]
"""

import sys
import timeit
from functools import partial

import numpy as np
import pandas as pd
import torch
import transformers
from safetensors.numpy import load_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Transformer
from side_by_side import mean_precision, take_turns

from emovote.core import tables
from emovote.core.hub import local_folder
from emovote.core.params import Params
from emovote.core.scoring import f1, macro
from emovote.ensemble import outputs
from emovote.ensemble.roster import Members, member_names
from emovote.ensemble.vote import votes_from_tensors
from emovote.members.backbones.int8 import Int8Linear
from emovote.members.contract.stored import MODELS
from emovote.members.kinds.encoder import Encoder
from emovote.runtime.progress import quiet

NAME = "labse_tuned"
member = Encoder.load(MODELS / NAME)
member.settings = member.settings.model_copy(update={"long_texts": "start"})  # as its peers read
settings, base, tuned = member.settings, member._base, member._fold_weights(0)
depth = settings.frozen_layers + len(base.upper)


def with_our_layers(bert):
    bert.encoder.layer = bert.encoder.layer[:depth]
    own = {key.removeprefix("layers."): w for key, w in tuned.items() if key.startswith("layers.")}
    torch.nn.ModuleList([*bert.encoder.layer[settings.frozen_layers :]]).load_state_dict(own)


class OurHead(torch.nn.Module):
    """The attention head, on padded batches."""

    def forward(self, features):
        hidden, padding = features["token_embeddings"].float(), features["attention_mask"] == 0
        match = (hidden @ tuned["head.queries"]).masked_fill(padding[..., None], -torch.inf)
        logits = hidden @ tuned["head.logits.weight"].T + tuned["head.logits.bias"]
        return features | {"sentence_embedding": (match.softmax(dim=1) * logits).sum(dim=1)}


def sentence_transformer(dtype):
    """With our layers and head, it is the very same model."""
    encoder = Transformer(str(local_folder(settings.model)), max_seq_length=settings.max_tokens)
    with_our_layers(encoder.auto_model)
    model = SentenceTransformer(modules=[encoder, OurHead()], device="cpu").to(dtype)

    def label(rows, **options):
        logits = model.encode(list(rows["text"]), convert_to_tensor=True, **options)
        return logits.sigmoid().view(len(rows), len(member.emotions), -1)[..., 0].numpy()

    return label


def pipeline(dtype):
    """Its head reads [CLS], so it is only timed."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        local_folder(settings.model), problem_type="multi_label_classification", dtype=dtype
    )
    with_our_layers(model.base_model)
    classify = transformers.pipeline(
        "text-classification", model, tokenizer=base.tokenizer, device="cpu"
    )

    def label(rows, by_tokens=False, **options):
        texts = rows["text"].to_numpy()
        if by_tokens:
            texts = texts[base.tokenize(texts).lengths.argsort()]
        return classify(
            list(texts), truncation=True, max_length=settings.max_tokens, top_k=None, **options
        )

    return label


def matrix_rate(dtype):
    """The best of 20 products of two large matrices, in operations a second."""
    matrix = torch.randn(2048, 2048).to(base.dtype)
    product = partial(torch.matmul, matrix, matrix.T)
    if dtype == torch.int8:
        layer = Int8Linear(torch.randn(2048, 2048))
        product = partial(layer.multiply, matrix.abs().to(torch.uint8), base.dtype)
    return 2 * 2048**3 / min(timeit.repeat(product, number=1, repeat=20))


def compare(title, rows, best, defaults):
    sides = {"emovote": partial(member.score, rows)}
    sides |= {name: partial(side, rows) for name, side in (best | defaults).items()}
    tokens = base.tokenize(rows["text"].to_numpy()).lengths.sum()
    seconds, _ = take_turns(f"{title}: {len(rows):,} texts, {tokens:,} tokens", sides)
    rate = tokens * depth * 24 * base.width**2 / seconds["emovote"]  # of the linear layers
    peaks = {dtype: matrix_rate(dtype) for dtype in [base.dtype] + [torch.int8] * base.int8}
    shares = [f"{rate / peak:.0%} of {peak / 1e9:.0f} G/s in {d}" for d, peak in peaks.items()]
    print(f"  emovote: {len(rows) / seconds['emovote']:.0f} texts/s, {', '.join(shares)}")


def compare_scores(peer):
    """On test rows, since dev helped to set this member's thresholds."""
    rows = pd.read_parquet(tables.TEST_LABELS).query("track == 'a'")
    rows = rows.sample(min(len(rows), 6000), random_state=0)
    votes = votes_from_tensors(load_file(outputs.PREDICTIONS / "a" / outputs.VOTES), "a", "scores")
    voter = member_names(Params().get("run.members", Members)).index(NAME)
    sides = {"emovote": lambda: member.score(rows)[..., 0], "its peer": partial(peer, rows)}
    _, results = take_turns(f"score: {len(rows):,} texts", sides, rounds=1)
    for name, presence in results.items():
        by_language = []
        for language, own in tables.read_emotions()["a"].items():
            chosen = (rows["language"] == language).to_numpy()
            scores = presence[chosen][:, [member.emotions.index(emotion) for emotion in own]]
            labels = scores >= votes[language].voter_cuts[voter, :, 0]
            by_language.append(macro(f1(tables.values(rows[chosen], "a", own), labels * 1.0)))
        precision = mean_precision(rows, member.emotions, presence)
        print(f"  {name}: macro-F1 {np.mean(by_language):.4f}, average precision {precision:.4f}")


def main(parts):
    test = tables.read_split("test").drop_duplicates("text").sample(frac=1, random_state=0)
    lengths = base.tokenize(test["text"].to_numpy()).lengths
    inputs = {
        "small": test[:96],
        "mixed": test[:1024],
        "short": test[lengths <= np.median(lengths)][:768],
        "long": test[lengths >= np.quantile(lengths, 0.9)][:320],
    }
    encode, classify = sentence_transformer(base.dtype), pipeline(base.dtype)
    best = {
        f"sentence-transformers, batches of {n}": partial(encode, batch_size=n) for n in (8, 32)
    }
    best |= {
        f"pipeline, sorted by tokens, batches of {n}": partial(
            classify, by_tokens=True, batch_size=n
        )
        for n in (16, 48)
    }
    for side in (member.score, encode, classify):
        side(test[-16:])  # warm
    for part in parts or [*inputs, "score"]:
        if part == "score":
            compare_scores(partial(encode, batch_size=8))
        elif part == "small":
            defaults = {
                "sentence-transformers, defaults": sentence_transformer(torch.float32),
                "pipeline, defaults": pipeline(torch.float32),
            }
            compare(part, inputs[part], best, defaults)
        else:
            compare(part, inputs[part], best, {})


if __name__ == "__main__":
    with quiet():
        main(sys.argv[1:])
