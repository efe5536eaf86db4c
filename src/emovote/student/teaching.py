"""From the trained members to a stored student: texts, lessons, training, and the ONNX file."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from emovote.core import tables
from emovote.members.contract.scorer import HIGHEST
from emovote.members.reading.pooling import usually_highest
from emovote.model.bases import ON_THE_HUB
from emovote.model.languages import LANGUAGE_PROFILES, Identifier
from emovote.model.student import NETWORK, TOKENIZER, StoredStudent, Student
from emovote.runtime.errors import EmovoteError
from emovote.student.altering import Sources
from emovote.student.lessons import Lesson, part_of, write_lessons
from emovote.student.neighbours import nearest, token_kinds
from emovote.student.onnx_file import to_onnx
from emovote.student.settings import StudentSettings
from emovote.student.teachers import Teachers
from emovote.student.texts import HeldOut, first_tokens, in_parts, real_texts
from emovote.student.training import batches, padded, train

SAMPLED_BATCHES = 16


def teach(
    settings: StudentSettings,
    teacher_kinds: dict[str, str],
    splits: dict[str, pd.DataFrame],
    of_train: np.ndarray,
    unlabelled: pd.DataFrame,
    seed: int,
    checkpoints: Path,
    target: Path,
) -> pd.DataFrame:
    """`of_train` are the rows to hold out. Returns the training curve."""
    teachers, rng = Teachers(teacher_kinds), np.random.default_rng(seed)
    vocabulary, embeddings, guide = teachers.vocabulary, teachers.embeddings, teachers.guide
    held_out, half = HeldOut(splits, of_train), settings.most_tokens // 2
    real = held_out.without(real_texts(splits["train"], of_train, unlabelled, rng))
    parts = held_out.without(in_parts(first_tokens(real, vocabulary, half), guide.reader))
    if not len(real := first_tokens(parts, vocabulary, half)):
        raise EmovoteError("every training text is held out, so a student has none to learn from.")
    sources = Sources(real, vocabulary)
    identifier = Identifier(load_file(LANGUAGE_PROFILES))
    used = sources.used()
    kept = vocabulary.choose(settings.vocabulary, used, identifier)

    if not (planned := checkpoints / "texts.parquet").exists():
        similar = nearest(embeddings, used, kept, token_kinds(vocabulary))
        room = settings.most_tokens / vocabulary.lengths(sources.texts).sum() - 1
        count = int(np.clip(room, 0, settings.copies) * len(real))
        copies = sources.copies(count, similar, settings.swapped_share, rng)
        rows = pd.concat([real, held_out.without(copies)]).sample(frac=1, random_state=rng)
        tables.write_table(rows.filter(regex="^(text$|language$|presence_|intensity_)"), planned)
    lessons = write_lessons(pd.read_parquet(planned), teachers, checkpoints)

    labels, stored = guide.emotions, guide.settings
    described = StoredStudent(
        vocabulary_of=_public(stored.model), multilingual=guide.reads_unseen_languages
    )
    student = Student(described, labels)
    student.tensors[HIGHEST] = guide.tensors.get(HIGHEST, usually_highest(labels))
    del teachers, guide  # training needs none of their memory

    network, curve = train(settings, embeddings, lessons, seed, checkpoints / "training.pt")
    answered = [~np.isnan(part_of(path, "targets")).all(axis=0) for path in lessons]
    student.tensors["taught"] = np.any(answered, axis=0)
    student.save(target)
    # A token that it has learnt from is kept, so the lessons' texts are still cut as they were.
    kept = np.unique(np.concatenate([kept, *(np.unique(part_of(path, "ids")) for path in lessons)]))
    (target / TOKENIZER).write_text(vocabulary.restricted(kept).to_str(), encoding="utf-8")
    first = Lesson.load(lessons[0])
    samples = islice(batches(first.lengths, 1024, np.random.default_rng(seed)), SAMPLED_BATCHES)
    inputs = (padded(first, rows)[:2] for rows in samples)
    (target / NETWORK).write_bytes(to_onnx(network, kept, inputs, labels))
    return curve


def _public(model: str) -> str:
    """A folder's path is nobody else's business."""
    return model if ON_THE_HUB.fullmatch(model) else Path(model).name
