"""In a workspace with splits: fitting `lexical` for every language and fold, beside scikit-learn's
TF-IDF with one logistic regression per emotion. Scores are out-of-fold average precision, Track A.
"""

import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_union

from emovote.data import tables
from emovote.members.lexical import Lexical, LexicalSettings
from emovote.runtime.params import Params


def ours(train, emotions):
    """It fits Track B's intensities too."""
    member = Lexical(Params().get("models.lexical.ngrams", LexicalSettings), emotions)
    return member.fit(train, 0, Path())[..., 0]


def peer(train, emotions):
    """Its features are made once for all folds, as ours are."""
    gold = tables.values(train, "a", emotions)
    scores = np.full_like(gold, np.nan)
    for rows in train.groupby("language").indices.values():
        shared = {"min_df": 2, "sublinear_tf": True, "dtype": np.float32}
        features = make_union(
            TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), **shared),
            TfidfVectorizer(ngram_range=(1, 2), **shared),
        ).fit_transform(train["text"].iloc[rows])
        folds = train["fold"].to_numpy()[rows]
        for fold, emotion in np.ndindex(folds.max() + 1, len(emotions)):
            taught = (folds != fold) & ~np.isnan(gold[rows, emotion])
            if taught.any():
                model = LogisticRegression(C=3, solver="liblinear", dual=True)  # its fastest here
                model.fit(features[taught], gold[rows[taught], emotion])
                scores[rows[folds == fold], emotion] = model.decision_function(
                    features[folds == fold]
                )
    return scores


def mean_precision(train, emotions, scores):
    gold, found = tables.values(train, "a", emotions), []
    for rows in train.groupby("language").indices.values():
        for truth, own in zip(gold[rows].T, scores[rows].T, strict=True):
            if (known := ~np.isnan(truth)).any():
                found.append(average_precision_score(truth[known], own[known]))
    return np.mean(found)


if __name__ == "__main__":
    train = tables.read_split("train")
    emotions, seconds = tables.emotions_in(train), {ours: 0.0, peer: 0.0}
    for side in (ours, peer, ours, peer):
        start = time.perf_counter()
        scores = side(train, emotions)
        seconds[side] += (spent := time.perf_counter() - start)
        print(
            f"{side.__name__}: {spent:.1f} s, score {mean_precision(train, emotions, scores):.4f}"
        )
    print(f"{seconds[peer] / seconds[ours]:.1f}x")
