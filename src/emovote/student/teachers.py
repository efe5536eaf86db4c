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
from emovote.runtime.errors import EmovoteError
from emovote.student.vocabulary import Vocabulary


class Teachers:
    def __init__(self, kinds: dict[str, str]) -> None:
        """The guide comes first."""
        self._members = {
            name: member_type(kind).load(MODELS / name) for name, kind in kinds.items()
        }
        self._guide_name = next(iter(kinds))
        self.guide: Any = self._members[self._guide_name]
        model = self.guide.settings.model
        if not (tokenizer := getattr(load_tokenizer(model), "backend_tokenizer", None)):
            raise EmovoteError(f"{model} has no tokenizer.json, which a student needs.")
        base = load_text_model(model, torch.device("cpu"), dtype=torch.float32)
        self.embeddings: torch.Tensor = base.get_input_embeddings().weight.detach()
        self.vocabulary = Vocabulary(tokenizer.to_str(), len(self.embeddings))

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
