"""In a finished `cpu` workspace with the student `small`: its Track A score and speed, beside a
model2vec classifier that is distilled from LaBSE and trained on the same rows.

The classifier has model2vec's defaults. It stops early on the fold that the student holds out,
and gets cut points as the student does. Only the tokens of this data's texts are distilled, which
takes minutes in the place of about an hour.
"""

import numpy as np
import pandas as pd
import torch
import transformers
from model2vec.distill import distill_from_model
from model2vec.train import StaticModelForClassification
from side_by_side import take_turns

import emovote
from emovote.core import tables
from emovote.core.hub import load_model, load_tokenizer
from emovote.core.params import Params
from emovote.core.scoring import f1, macro
from emovote.ensemble.vote_fitting import Evidence, VoteSettings, fit_vote
from emovote.student.texts import HELD_OUT_FOLD
from emovote.student.vocabulary import ALWAYS, Vocabulary


def distilled(name, texts):
    base, tokenizer = load_model(transformers.AutoModel, name), load_tokenizer(name)
    table = base.get_input_embeddings().weight.detach()
    vocabulary = Vocabulary(tokenizer.backend_tokenizer.to_str(), len(table))
    used = [own.ids for own in vocabulary.tokenizer.encode_batch_fast(texts)]
    kept = np.unique(np.concatenate([np.arange(ALWAYS), *used]))
    base.set_input_embeddings(torch.nn.Embedding.from_pretrained(table[kept]))
    base.config.vocab_size = len(kept)
    cut = transformers.PreTrainedTokenizerFast(
        tokenizer_object=vocabulary.restricted(kept), **tokenizer.special_tokens_map
    )
    return distill_from_model(base, cut, device="cpu")


def texts_and_labels(rows, emotions):
    present = tables.values(rows, "a", emotions) == 1
    return list(rows["text"]), [np.array(emotions)[own].tolist() for own in present]


def main():
    params, splits, test = Params(), tables.read_splits(), pd.read_parquet(tables.TEST_LABELS)
    train, emotions = splits["train"], tables.emotions_in(splits["train"])
    dev, test = (rows[tables.in_track(rows, "a")] for rows in (splits["dev"], test))
    held_out, train = train[train["fold"] == HELD_OUT_FOLD], train[train["fold"] != HELD_OUT_FOLD]
    every = list(pd.concat([train, held_out, dev, test])["text"].unique())
    static = distilled(params.get("models.encoder.labse_tuned.model", str), every)
    classifier = StaticModelForClassification.from_static_model(model=static)
    texts, labels = texts_and_labels(held_out, emotions)
    classifier.fit(*texts_and_labels(train, emotions), X_val=texts, y_val=labels, device="cpu")
    peer, student = classifier.to_pipeline(), emovote.load("model-small")

    def evidence(rows, own):
        found = peer.predict_proba(list(rows["text"]))
        columns = [list(classifier.classes_).index(name) for name in own]
        return Evidence(np.asarray(found)[None][..., columns], tables.values(rows, "a", own))

    scores, settings = {}, params.get("votes.student", VoteSettings)
    for language, own in tables.read_emotions()["a"].items():
        parts = [rows[rows["language"] == language] for rows in (held_out, dev, test)]
        *chosen_on, on_test = (evidence(rows, own) for rows in parts)
        vote = fit_vote("a", settings, *chosen_on)
        ours = student.predict(parts[2]["text"], language, "a")[own].to_numpy(dtype=float)
        sides = {"the student": ours, "model2vec": vote.labels(vote.combine(on_test.scores))}
        scores[language] = {name: macro(f1(on_test.gold, given)) for name, given in sides.items()}
    table = pd.DataFrame(scores)
    print(f"\nTrack A on test\n{table.assign(mean=table.mean(axis=1)).round(3)}")
    sides = {
        "the student": lambda: student.predict(every),
        "model2vec": lambda: peer.predict(every),
    }
    take_turns(f"{len(every):,} texts, in Python", sides)


if __name__ == "__main__":
    main()
