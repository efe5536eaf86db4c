"""Long texts in parts, texts that say nothing, and the plain lines that members train on."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from emovote.core.texts import says_nothing
from emovote.members.contract.scorer import HIGHEST
from emovote.members.reading import passages
from emovote.members.reading.pooling import Parts

PIECES = ["word", "Long sentence here", " ", ". ", "!", "\n", "\n\n", "。", "真", "😀", "é", "3.5"]
texts = st.lists(st.sampled_from(PIECES), max_size=400).map("".join)
FILLER = "Der Wanderweg ist am Das markiert entlang. "


@given(texts, st.integers(60, 400))
def test_windows_hold_all_of_a_text_and_fit_their_room(text, room):
    found = passages.windows(text, room)
    assert "".join("".join(found).split()) == "".join(text.split())
    assert max(map(passages.size, found)) <= room


@given(texts)
def test_sentences_lose_no_word(text):
    assert "".join(passages.sentences(text)).count("Long") == text.count("Long")


@pytest.mark.parametrize(
    "parts",
    [
        ["The van came at 9.30 in the morning.", 'He said "it is broken, again!"', "What now?"],
        ["यह पहला वाक्य है और लंबा है।", "यह दूसरा वाक्य है और लंबा है।"],
        ["今天早上我们去了商店。", "然后我们就回家吃饭了！"],
        [
            "a line that an email program has\nwrapped in the middle.",
            "Ok. A short one joins the next.",
        ],
        ["We won the final at last! 😀", "The bus leaves at ten tonight."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(parts):
    assert passages.sentences(" ".join(parts)) == parts


@pytest.mark.parametrize(
    "text",
    [
        *("12345", "N/A", "-", "...", "None", "#NAME?", "[deleted]", "{{name}}", "A1234-B7"),
        *("https://example.org/a?b=1", '<a href="x">&nbsp;</a>', "<div><br></div>", "100°"),
        *(
            "2024-01-02T10:33:00Z",
            "ann@example.org",
            "@<username> ##URL##",
            "RT @ann: t.co/abc [image]",
            "Lorem ipsum dolor sit",
        ),
    ],
)
def test_junk_says_nothing(text):
    assert says_nothing(text)


@pytest.mark.parametrize(
    "text",
    [
        *(":)", ":'(", "<3", "</3", "^_^", "T_T", "1 😡", "no", "#angry", "happy2024", "[怒]"),
        *(
            "<b>hate</b>",
            "<so angry>",
            "https://example.org :(",
            "我等了30分钟气死了",
            "h8 u",
            "我太生气了@john",
            "furious...@united",
        ),
    ],
)
def test_a_word_an_emoji_or_an_emoticon_says_something(text):
    assert not says_nothing(text)


@given(st.lists(st.sampled_from([*"aWw.:/@[]()<>&;#{}$3\u0663 ", "www.", "url", "rt ", "http"])))
def test_the_short_cut_past_links_and_markup_misses_none(parts):
    from emovote.core import texts

    assert texts.writing(text := "".join(parts)) == texts._NOT_WRITING.sub(" ", text)


def test_length_costs_a_lone_passage_a_bounded_allowance_and_agreeing_ones_nothing():
    def pooled(*scores):
        parts = Parts.of([["x"] * len(scores)], np.arange(1))
        return parts.highest(np.repeat(scores, 2).reshape(-1, 1, 2))[0, 0, 0]

    assert pooled(0.9) == pooled(*[0.9] * 50) == pooled(0.9, np.nan) == pytest.approx(0.9)
    assert pooled(0.9, *[0] * 14) == pytest.approx(0.9 - 0.1 * np.log(15), abs=1e-3)
    assert pooled(0.9, *[0] * 5000) == pytest.approx(0.5)


def rows_of(*texts):
    return pd.DataFrame({"text": texts, "language": "x"})


@pytest.mark.parametrize("kind", ["lexical", "embedding", "encoder", "llm"])
def test_a_feeling_at_the_end_counts_unless_the_member_reads_only_the_start(make, train, kind):
    rows = rows_of(FILLER * 30 + "Der Wanderweg ist am rain rain", FILLER * 31, "rain rain")
    whole = make(kind, folds=1)
    fit(whole, train)
    at_the_end, nowhere, _ = scores = whole.score(rows)[:, 0, 0]
    assert at_the_end > nowhere + 0.15
    assert not whole.truncated(rows).any()
    np.testing.assert_allclose(whole.score(rows[:1])[:, 0, 0], scores[:1], atol=1e-3)
    if kind != "lexical":
        whole.settings = whole.settings.model_copy(update={"long_texts": "start"})
        assert whole.score(rows)[0, 0, 0] == pytest.approx(whole.score(rows)[1, 0, 0], abs=1e-3)
        assert whole.truncated(rows).tolist() == [True, True, False]


def test_a_text_of_many_short_tokens_is_cut_until_its_parts_fit(make):
    reader, texts = make("encoder").reader, np.array(["a " * 190 + "end"], dtype=object)
    parts = reader.passages(texts, reader.long(texts))
    assert parts.texts[-1].endswith("end")
    assert not reader.overflows(parts.texts).any()


def test_training_learns_from_the_ends_of_long_texts(make, train):
    rows = train.assign(text=FILLER * 4 + train["text"] + " ist am Das entlang ist am.")
    scores = fit(make("encoder", folds=1, max_tokens=24, epochs=3, batch_size=24), rows)
    assert roc_auc_score(rows["presence_fear"][::3], scores[::3, 0, 0]) > 0.9


@pytest.fixture
def documents(train):
    """One "rain" anywhere is fear. Joy holds only if most of the sentences have "sun"."""
    rng = np.random.default_rng(0)
    words = [f"word{n}" for n in range(300)]

    def write(fear, joy):
        sunny = rng.permutation(12) < (rng.integers(7, 11) if joy else rng.integers(1, 5))
        lines = [" ".join(rng.choice(words, 5)) + " sun" * int(own) for own in sunny]
        lines[rng.integers(12)] += " rain" * int(fear)
        return ". ".join(lines)

    return train.assign(text=list(map(write, train["presence_fear"], train["presence_joy"])))


def test_a_users_label_gets_the_pooling_that_suits_it_and_the_tasks_the_highest(make, documents):
    member = make("lexical")
    scores = fit(member, documents)
    assert not member.tensors[HIGHEST][1]
    assert roc_auc_score(documents["presence_joy"], scores[:, 1, 0]) > 0.85
    assert roc_auc_score(documents["presence_fear"], scores[:, 0, 0]) > 0.9
    documents.attrs = {"facts": {"perceived": True}}
    fit(member, documents)
    assert member.tensors[HIGHEST].all()


def test_without_long_texts_to_choose_by_neutral_takes_the_mean(make, train):
    member = make("lexical")
    member.emotions = ["fear", "neutral"]
    fit(member, train.rename(columns=lambda name: name.replace("joy", "neutral")))
    assert member.tensors[HIGHEST].tolist() == [True, False]


def test_only_the_tasks_emotions_get_neutral_rows_and_those_are_never_held_out(make, train):
    rows = train.assign(language=train["language"].map({"x": "eng", "y": "deu"}))
    assert len(make("lexical").training_rows(rows)) == len(rows)
    rows.attrs = {"facts": {"perceived": True}}
    assert len(make("lexical", neutral_rows=False).training_rows(rows)) == len(rows)
    added = make("lexical").training_rows(rows)[len(rows) :]
    assert added["language"].value_counts().to_dict() == {"eng": 30, "deu": 30}
    assert (added["fold"] == -1).all()
    assert (added["presence_joy"] == 0).all()
    assert added["intensity_joy"].isna().tolist() == (added["language"] == "deu").tolist()


@pytest.mark.parametrize("kind", ["lexical", "embedding"])
def test_held_out_passages_shape_no_feature_and_are_scored_as_new_ones(make, documents, kind):
    documents.attrs = {"facts": {"perceived": True}}
    rows, member = documents[:60], make(kind, folds=1)
    out_of_fold = fit(member, rows)
    np.testing.assert_allclose(out_of_fold[::3], member.score(rows)[::3], atol=5e-3)
    if kind == "lexical":
        plain = make(kind, folds=1, long_texts="start")
        fit(plain, rows)
        np.testing.assert_array_equal(member.tensors["x/weights"], plain.tensors["x/weights"])
