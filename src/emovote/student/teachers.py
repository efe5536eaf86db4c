"""The trained members that teach. The guide also lends its vocabulary and its token states."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from emovote.core.devices import after_pass
from emovote.core.hub import load_tokenizer
from emovote.members.backbones.architectures import load_text_model
from emovote.members.contract.member import member_type
from emovote.members.contract.stored import MODELS
from emovote.model.members import in_turn
from emovote.student.settings import TUNED
from emovote.student.vocabulary import Vocabulary


class Teachers:
    def __init__(self, kinds: dict[str, str]) -> None:
        """The guide comes first. A tuned member answers by its first fold's network alone."""
        self._members = {
            name: member_type(kind).load(MODELS / name) for name, kind in kinds.items()
        }
        self._guide_name = next(iter(kinds))
        self.guide: Any = self._members[self._guide_name]
        model = self.guide.settings.model
        for own in (self._members[name] for name, kind in kinds.items() if kind in TUNED):
            own.settings = own.settings.model_copy(update={"folds": 1})  # see `held_out_rows`
        base = load_text_model(model, torch.device("cpu"), dtype=torch.float32)
        self.embeddings: torch.Tensor = base.get_input_embeddings().weight.detach()
        self.vocabulary = Vocabulary(
            load_tokenizer(model).backend_tokenizer.to_str(), len(self.embeddings)
        )

    def guide_reads(self, texts: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """In any order: a text's place, its tokens' states, and its scores or NaN."""
        in_turn(self._members, self._guide_name, self.guide.load_base)
        for batch, states, scores in self.guide.read_tokens(texts):
            each = [own for block in batch.split(states.float().cpu()) for own in block.numpy()]
            after_pass(states.device)
            yield from zip(batch.rows, each, scores, strict=True)

    def scores(self, rows: pd.DataFrame, by_guide: np.ndarray) -> np.ndarray:
        """The mean of those that answer. The guide may have given its scores with its states."""
        given = {} if np.isnan(by_guide).all() else {self._guide_name: by_guide}
        each = np.stack(
            [
                given[name] if name in given else in_turn(self._members, name, member.score, rows)
                for name, member in self._members.items()
            ]
        )
        answers = (~np.isnan(each)).sum(axis=0)
        return np.asarray(np.nansum(each, axis=0) / np.where(answers, answers, np.nan), np.float32)
