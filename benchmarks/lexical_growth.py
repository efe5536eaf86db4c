"""How the time to fit `ngrams` grows, from 50,000 to 500,000 of scale.py's made-up texts."""

import tempfile
import time
from pathlib import Path

import numpy as np
from scale import LABELS, make_table
from sklearn.metrics import average_precision_score

from emovote.core import tables
from emovote.core.params import Params
from emovote.members.kinds.lexical import Lexical, LexicalSettings

seconds = {}
for count in (50_000, 500_000):
    table = make_table(count, 1)
    rows = table[["text"]].assign(language="und", track="a", fold=np.arange(count) % 5, pool=False)
    rows[tables.columns("a", LABELS)], rows[tables.columns("b", LABELS)] = table[LABELS], np.nan
    member = Lexical(Params().get("models.lexical.ngrams", LexicalSettings), LABELS)
    with tempfile.TemporaryDirectory() as scratch:
        start = time.process_time()
        scores = member.fit(rows, 0, Path(scratch))[..., 0]
        seconds[count] = time.process_time() - start
    score = average_precision_score(table[LABELS], scores)
    print(f"{count:,} rows: {seconds[count]:.0f} CPU seconds, average precision {score:.4f}")
print(f"{seconds[500_000] / seconds[50_000]:.1f}x the time")
