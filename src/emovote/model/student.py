"""A student's network in an exported model. It runs on ONNX Runtime, with no torch or download."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from emovote.members.contract.scorer import Scorer, StoredSettings
from emovote.members.reading.passages import SHORT
from emovote.members.reading.reader import Reader

NETWORK = "model.onnx"
TOKENIZER = "tokenizer.json"
PASS_TOKENS = 512  # more would spill out of a core's cache
CHUNK_TEXTS = 4096  # at a time, since the tokenizer's own records are large
MOST_THREADS = 8


class StoredStudent(StoredSettings):
    vocabulary_of: str  # its guide's base model, for the card
    multilingual: bool  # whether its guide reads languages that it never saw


class Student(Scorer[StoredStudent]):
    settings_type = StoredStudent

    def _load_files(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read at the import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the passes are too small to share, so each has a thread
        options.enable_mem_pattern = False  # or it would keep a plan for every shape
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                folder / NETWORK, options, providers=["CPUExecutionProvider"]
            )
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # neither library raises anything narrower
            raise ValueError(error) from error
        self._tokenizer.encode_special_tokens = True  # a text that spells out [SEP] stays text

    @property
    def is_rounded(self) -> bool:
        return True

    @property
    def reads_unseen_languages(self) -> bool:
        return self.settings.multilingual

    def probe_languages(self, known: Iterable[str]) -> list[str]:
        return super().probe_languages(known)[:1]

    @property
    def reader(self) -> Reader:
        return Reader(SHORT)  # it has no limit of its own, but has learnt from short texts

    def _ids(self, texts: np.ndarray) -> list[list[int]]:
        chunks = (texts[at : at + CHUNK_TEXTS].tolist() for at in range(0, len(texts), CHUNK_TEXTS))
        return [own.ids for chunk in chunks for own in self._tokenizer.encode_batch_fast(chunk)]

    def _score(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        """Texts of one length go together. With no padding, none can change another's score."""
        ids, scores = self._ids(texts), self.no_scores(len(texts))
        by_length: dict[int, list[int]] = {}
        for row, own in enumerate(ids):
            by_length.setdefault(len(own), []).append(row)
        passes = [
            rows[at : at + size]
            for length, rows in by_length.items()
            if length and (size := max(PASS_TOKENS // length, 1))
            for at in range(0, len(rows), size)
        ]

        def run(rows: list[int]) -> None:
            given = np.array([ids[row] for row in rows], dtype=np.int64)
            inputs = {"input_ids": given, "attention_mask": np.ones_like(given)}
            scores[rows, :, 0], scores[rows, :, 1] = self._session.run(None, inputs)

        # Threads that were kept would be missing in a forked process.
        with ThreadPoolExecutor(_threads()) as threads:
            list((threads.map if len(passes) > 1 else map)(run, passes))
        return np.where(self.tensors["taught"], scores, np.float32("nan"))


def _threads() -> int:
    """As numpy and torch choose theirs."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(int(asked), 1) if asked.isdecimal() else min(cores or 1, MOST_THREADS)
