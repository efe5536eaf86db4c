import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from emovote.members.linear.ngrams import character_ngrams, fold, word_ngrams

TEXTS = st.lists(st.text("abü字 \n", max_size=20), max_size=5).map(lambda own: [*own, "ab ü", ""])


def columns(counts):
    return sorted(map(tuple, counts.toarray().T))


@given(TEXTS, st.integers(1, 6))
def test_the_counts_are_scikit_learns(texts, longest):
    for count, options in (
        (character_ngrams, {"analyzer": "char_wb"}),
        (word_ngrams, {"token_pattern": r"\w+"}),
    ):
        ngrams = count(texts, longest)
        expected = CountVectorizer(ngram_range=(1, longest), **options).fit_transform(texts)
        assert columns(ngrams.counts(np.unique(ngrams.hashes))) == columns(expected)


def test_unknown_ngrams_and_empty_texts_count_for_nothing():
    known = np.unique(character_ngrams(["ab"], 2).hashes)
    assert character_ngrams(["", "b", "z"], 2).counts(known).sum(axis=1).T.tolist() == [[0, 4, 2]]
    assert word_ngrams([""], 2).counts(known).nnz == 0


def test_case_width_and_curled_punctuation_do_not_matter():
    assert fold(["“Ｉ can’t” – ß"]) == ['"i can\'t" - ss']
