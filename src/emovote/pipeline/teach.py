"""Teach one student, and store its network with its scores on the rows that it never saw."""

import hashlib
from pathlib import Path

import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.data.split import UNLABELLED
from emovote.members.contract.stored import MODELS
from emovote.model.languages import LANGUAGE_PROFILES
from emovote.runtime.checkpoints import checkpoint_folder, remove_finished
from emovote.runtime.files import atomic_folder, write_csv
from emovote.student import places
from emovote.student.scoring import write_scores
from emovote.student.settings import StudentSettings, choose_teachers
from emovote.student.teaching import teach
from emovote.student.texts import held_out_rows


def main(name: str) -> None:
    params, splits = Params(), tables.read_splits()
    settings, seed = params.get(f"students.{name}", StudentSettings), params.get("seed", int)
    train = splits["train"]
    unlabelled = pd.read_parquet(UNLABELLED) if UNLABELLED.exists() else train[:0]
    teachers = choose_teachers(name, settings, params, set(train["language"]))
    also = f", on {len(unlabelled):,} unlabelled texts too" * bool(len(unlabelled))
    print(f"Learning from {', '.join(teachers)}{also}.")

    of_train = held_out_rows(train, teachers)
    files = [LANGUAGE_PROFILES, *sorted(tables.SPLITS_FOLDER.glob("*.parquet"))]
    files += [path for own in teachers for path in sorted((MODELS / own).iterdir())]
    choices = repr([seed, teachers, settings.model_dump()]).encode()
    with checkpoint_folder(name, [choices, *map(_digest, files)]) as checkpoints:
        with atomic_folder(places.stored(name)) as folder:
            curve = teach(
                settings, teachers, splits, of_train, unlabelled, seed, checkpoints, folder
            )
        write_scores(places.stored(name), splits, of_train, places.scores(name))
        write_csv(Path("metrics/curves", name, "loss.csv"), curve)
    remove_finished(name)  # now, since the lessons are large and the next stage may not run


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").digest()
