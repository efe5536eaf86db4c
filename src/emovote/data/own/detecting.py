"""The language of a table that does not say it."""

from functools import cache
from typing import Any

import pandas as pd

from emovote.core.languages import NO_LANGUAGE, standard_code
from emovote.core.texts import writing

ENGLISH = "eng"
SAMPLED_TEXTS = 2000
CHARACTERS = 400  # of a text; more would tell nothing new
SURE = 0.5  # the probability above which a reading counts
PLAINLY = 0.9  # of the sure readings
LEAST_ENGLISH = 0.02  # of the texts; fewer may be misread
# py3langid is as sure of Amharic for Tigrinya, which it lacks.
UNNAMED = ("amh",)
# It reads much Nigerian Pidgin as English, so a mix of the two shows nothing.
NEVER_SURE = ("pcm", "")


def table_language(texts: pd.Series) -> tuple[str, bool]:
    """Its language or `und`; and whether English is mixed in, and so left out of that."""
    texts = texts.drop_duplicates().sort_values()  # the rows' order changes nothing
    read = _read(texts.sample(min(len(texts), SAMPLED_TEXTS), random_state=0))
    language, sure = _plain_language(read), read["language"][read["sure"]]
    english = (sure == ENGLISH).sum()
    if language == NO_LANGUAGE and LEAST_ENGLISH * len(read) <= english < PLAINLY * len(sure):
        return _plain_language(read[read["language"] != ENGLISH]), True
    return language, False


def are_english(texts: pd.Series) -> pd.Series:
    """By each text alone, so that new rows do not change it."""
    distinct = texts.drop_duplicates()
    return texts.isin(distinct[_read(distinct)["language"] == ENGLISH])


def _plain_language(read: pd.DataFrame) -> str:
    """A language that the library lacks scatters over several, or is read with little sureness."""
    shares = read["language"][read["sure"]].value_counts(normalize=True)
    for language in shares.index[shares >= PLAINLY]:
        if (read["language"] == language).mean() > 0.5 and language not in UNNAMED:
            return str(language)
    return NO_LANGUAGE


def _read(texts: pd.Series) -> pd.DataFrame:
    found = [_identifier().classify(writing(text[:CHARACTERS])) for text in texts]
    read = pd.DataFrame(found, index=texts.index, columns=["language", "probability"])
    read["language"] = read["language"].map(standard_code)
    return read.assign(sure=(read["probability"] > SURE) & ~read["language"].isin(NEVER_SURE))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # only training has it

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
