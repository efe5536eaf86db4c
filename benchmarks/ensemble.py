"""In a finished workspace: labelling with the whole exported model, beside its members alone."""

from side_by_side import take_turns

import emovote
from emovote.core import tables
from emovote.runtime.progress import quiet

if __name__ == "__main__":
    model, test = emovote.load("model"), tables.read_split("test").drop_duplicates("text")
    for size in (64, 1024):
        rows = test.sample(min(size, len(test)), random_state=0)
        sides = {
            "its members": lambda rows=rows: [m.score(rows) for m in model._members.values()],
            "the model": lambda rows=rows: model.predict(rows["text"], rows["language"]),
            "the model, not told the languages": lambda rows=rows: model.predict(rows["text"]),
        }
        with quiet():
            take_turns(f"{len(rows):,} texts in {rows['language'].nunique()} languages", sides)
