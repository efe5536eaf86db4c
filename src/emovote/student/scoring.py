"""A stored student's scores, in the tables that a vote reads from any member."""

from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.tensors import write_tensors
from emovote.members.contract.member import scores_table
from emovote.members.inference.probes import PROBE_SCORES, PROBE_TEXTS
from emovote.model.student import Student
from emovote.runtime.files import atomic_folder


def write_scores(
    stored: Path, splits: dict[str, pd.DataFrame], of_train: np.ndarray, target: Path
) -> None:
    """They come from the ONNX file, as users' will. Of train, only the held-out rows have any."""
    student = Student.load(stored)
    with atomic_folder(target) as folder:
        for split, rows in splits.items():
            new = of_train if split == "train" else np.ones(len(rows), dtype=bool)
            scores = student.no_scores(len(rows))
            scores[new] = student.score(rows[new])
            table = scores_table(rows, scores, student.emotions)
            if split == "dev" and student.reads_unseen_languages:  # it cannot leave one out
                table = table.join(table.drop(columns="id").add_prefix(tables.UNSEEN))
            tables.write_table(table, folder / f"{split}.parquet")
        languages = student.probe_languages(splits["train"]["language"].unique())
        probes = student.probe(np.array(PROBE_TEXTS, dtype=object), languages)
        write_tensors(folder / PROBE_SCORES, probes)
