"""Languages by any name, and which vote a text goes to."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit

from emovote.core.languages import language_code, matching
from emovote.members.contract.scorer import LEFT_OUT
from emovote.model.languages import Identifier, learn_profiles
from emovote.model.routing import route


@pytest.mark.parametrize(
    ("code", "names"),
    {
        "eng": ["en", "EN", "eng", "English", " english ", "en-US", "en_GB.UTF-8", "Englisch"],
        "deu": ["de", "ger", "deu", "German", "Deutsch", "de-AT"],
        "chn": ["zh", "chn", "zho", "cmn", "zh-Hans", "Chinese", "Mandarin", "中文"],
        "esp": ["es", "spa", "esp", "es-419", "Español"],
        "ptbr": ["pt-BR", "pt_br", "ptbr", "Brazilian Portuguese", "Portuguese (Brazil)"],
        "ary": ["ar-MA", "Moroccan Arabic"],
        "email-1": ["email-1"],
        "x-foo": ["x-foo"],
        "ibo": ["ig", "Igbo"],
        "swa": ["sw", "swh", "Swahili"],
        "": ["", "und", "NA", "n/a", "none"],
        "my-team": ["My team"],
    }.items(),
)
def test_every_usual_name_gives_one_code(code, names):
    assert set(map(language_code, names)) == {code}


@pytest.mark.parametrize(
    ("name", "known", "meant"),
    [
        ("pt", ["eng", "ptbr", "ptmz"], ["ptbr", "ptmz"]),
        ("pt-BR", ["ptbr", "ptmz"], ["ptbr"]),
        ("pt-MZ", ["eng", "ptbr"], ["ptbr"]),
        ("Arabic", ["arq", "ary", "eng"], ["arq", "ary"]),
        ("English", ["de", "en"], ["en"]),
        ("en-US", ["en", "en-us"], ["en-us"]),
        ("fr", ["eng", "und"], []),
        ("Shop 1", ["shop-1", "shop-2"], ["shop-1"]),
    ],
)
def test_a_name_means_its_language_or_else_its_varieties(name, known, meant):
    assert matching(name, known) == meant


@pytest.fixture(scope="module")
def identifier(sample_splits):
    return Identifier(learn_profiles(sample_splits.train))


LABELS = {"deu": ["disgust", "joy"], "eng": ["joy"], "esp": ["disgust", "joy"]}
ENGLISH = "I was so happy that we won the game this morning"
RUSSIAN = "Я была так рада, что мы сегодня выиграли этот матч"


def routed(identifier, labels, *pairs):
    texts, given = zip(*pairs, strict=True)
    return route(np.array(texts, dtype=object), given, labels, identifier)[0].tolist()


def test_an_unseen_language_is_noticed_with_or_without_its_name(identifier):
    pairs = [(ENGLISH, None), (ENGLISH, "German"), (ENGLISH, "fr"), (RUSSIAN, ""), ("😀 1", "?")]
    found = routed(identifier, LABELS | {"*": ["disgust", "joy"]}, *pairs)
    assert found[:4] == ["eng", "deu", "*", "*"]
    assert found[4] != "*"


def test_with_no_vote_for_unseen_languages_one_with_every_label_stands_in(identifier):
    assert routed(identifier, LABELS, (ENGLISH, "nl"))[0] in ("deu", "esp")
    assert routed(identifier, {"eng": ["joy"]}, (RUSSIAN, "ru"), (RUSSIAN, "")) == ["eng", "eng"]


def test_a_model_of_one_language_notices_another_if_a_member_can_read_it(identifier):
    found = routed(identifier, {"eng": ["joy"], "*": ["joy"]}, (RUSSIAN, ""), (ENGLISH, ""))
    assert found == ["*", "eng"]


def test_known_languages_are_seldom_called_unseen(identifier, sample_splits):
    rows = pd.concat([sample_splits.dev, sample_splits.test]).drop_duplicates("text")
    closest, strange = identifier.closest(rows["text"].to_numpy(), sorted(LABELS))
    assert strange.mean() <= 0.02
    assert (closest == rows["language"]).mean() > 0.95


def test_an_unseen_language_gets_the_mean_of_the_others_and_n_grams_abstain(make, train):
    member, lexical = make("embedding"), make("lexical")
    fit(member, train)
    fit(lexical, train)
    rows = pd.DataFrame({"text": "sun rain", "language": ["x", "y", "z", LEFT_OUT + "x"]})
    x, y, unseen, without_x = member.score(rows)[..., 0]
    np.testing.assert_allclose([unseen, without_x], [(x + y) / 2, y], atol=1e-5)
    assert np.isnan(lexical.score(rows[2:])).all()
