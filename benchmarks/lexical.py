"""In a workspace with splits: fitting `lexical` for every language and fold, beside scikit-learn's
TF-IDF with one logistic regression per emotion. Scores are out-of-fold average precision, Track A.
"""

from functools import partial
from pathlib import Path

import numpy as np
from side_by_side import mean_precision, take_turns
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union

from emovote.core import tables
from emovote.core.params import Params
from emovote.members.kinds.lexical import Lexical, LexicalSettings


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


if __name__ == "__main__":
    train = tables.read_split("train")
    emotions = tables.emotions_in(train)
    sides = {
        "emovote": partial(ours, train, emotions),
        "scikit-learn": partial(peer, train, emotions),
    }
    for name, scores in take_turns(f"{len(train):,} texts", sides)[1].items():
        print(f"  {name}: score {mean_precision(train, emotions, scores):.4f}")
