"""The `prompted` kind: an untrained language model, asked with prompts from a search (PAI, 2.1)."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, model_validator

from emovote.core.params import Params, Precision, Settings
from emovote.core.tables import Facts
from emovote.members.contract.examples import Examples, from_levels
from emovote.members.contract.member import HIGHEST, Member, MemberSettings, StoredSettings
from emovote.members.reading.pooling import usually_highest
from emovote.members.reading.reader import Reader
from emovote.prompting import findings, messages
from emovote.prompting.account import Account, Limits, Price, Usage
from emovote.prompting.asking import Asker, AskingSettings, Prompt
from emovote.prompting.backend import Backend
from emovote.prompting.cache import ReplyCache, cache_path, key_of
from emovote.prompting.endpoint import Endpoint
from emovote.prompting.pool import Pool, divide_pool, make_pool
from emovote.prompting.search import Candidate, SearchSettings, prompt_score, search
from emovote.prompting.templates import flaw, read_seeds
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note

SEEDS = Path("prompts")
LOCAL_PLACEHOLDERS = ("text", "emotion", "format")


class LocalModel(Settings):
    model: str
    precision: Precision = "auto"


class StoredPrompted(StoredSettings, AskingSettings):
    api: Endpoint | None = None
    local: LocalModel | None = None
    transfer: bool = True

    @model_validator(mode="after")
    def _one_back_end(self) -> Self:
        if bool(self.api) == bool(self.local):
            raise ValueError("needs either api or local")
        return self

    # A local model's imports are late, since torch takes seconds that an API member can spare.
    def pinned(self) -> Self:
        if not self.local:
            return self
        from emovote.core.hub import pin

        local = self.local.model_copy(update={"model": pin(self.local.model)})
        return self.model_copy(update={"local": local})


class PromptedSettings(StoredPrompted, MemberSettings):
    seeds: str = Field(pattern=r"^[\w-]+\.ya?ml$")
    example_rows: PositiveInt
    search: SearchSettings

    @property
    def placeholders(self) -> tuple[str, ...]:
        return messages.PLACEHOLDERS if self.api else LOCAL_PLACEHOLDERS

    def read_seeds(self) -> list[str]:
        return read_seeds(SEEDS / self.seeds, self.placeholders)

    def other_inputs(self) -> str:
        """All seed files, since DVC cannot tell which is this member's."""
        return key_of([p.read_bytes().hex() for p in sorted(SEEDS.glob("*.y*ml"))]).hex()

    def check_resources(self) -> None:
        self.read_seeds()
        if self.api:
            self.api.key()
        if self.local:
            from emovote.prompting.local import checked_config

            checked_config(self.local.model)


class Prompted(Member[PromptedSettings]):
    settings_type = PromptedSettings
    stored_type = StoredPrompted
    can_be_shared = False

    pool: Pool
    tried: list[Candidate]  # best first
    kept: list[Prompt]
    may_go_unanswered = False  # for new texts, since one refusal must not stop the others
    account: Account | None = None  # an API member has none until it is allowed to send
    cache_file: Path | None = None
    searched = Usage()  # it counts toward the same cap as inference
    replied_as: tuple[str, ...] = ()

    def connect(self, name: str, params: Params) -> None:
        self.cache_file = cache_path()
        if self.settings.api:
            self.account = open_account(name, self.settings.api, params)
            self.account.add(self.searched)

    @cached_property
    def backend(self) -> Backend:
        cache = ReplyCache(self.cache_file) if self.cache_file else None
        if local := self.settings.local:
            from emovote.prompting.local import LocalBackend

            return LocalBackend(local.model, local.precision, cache)
        from emovote.prompting.api import ApiBackend
        from emovote.prompting.chat import Chat

        if not (self.settings.api and self.account and cache):
            raise EmovoteError("this member has not been allowed to send texts to its API.")
        self._chat = Chat(self.settings.api, self.account, cache)
        return ApiBackend(self._chat, self.settings.max_missing, self.may_go_unanswered)

    @cached_property
    def asker(self) -> Asker:
        return Asker(self.settings, self.pool, self.emotions, self.settings.transfer)

    def prepare(self, examples: Examples, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Take the examples from the pool. Returns the rows to validate on, and those to score."""
        settings, labels = self.settings, from_levels(examples.levels)
        shown, checked = divide_pool(
            examples.languages,
            examples.pool,
            settings.example_rows,
            settings.search.validation_rows,
            seed,
        )
        if not len(checked):
            raise EmovoteError("prompt search has no rows to validate on. Raise split.prompt_pool.")
        self.pool = make_pool(
            examples.texts, examples.languages, labels, shown, self.emotions, seed
        )
        return checked, np.flatnonzero(~examples.pool & (examples.fold < settings.folds))

    def training_rows(self, train: pd.DataFrame) -> pd.DataFrame:
        return train

    def _fit_texts(
        self, examples: Examples, facts: Facts, seed: int, checkpoints: Path
    ) -> np.ndarray:
        """Nothing is trained, and an example must keep the label of its whole text."""
        self.tensors[HIGHEST] = usually_highest(self.emotions)
        return self._fit(examples, seed, checkpoints)

    def _fit(self, examples: Examples, seed: int, checkpoints: Path) -> np.ndarray:
        settings = self.settings
        checked, held_out = self.prepare(examples, seed)
        rows = list(zip(examples.texts[checked], examples.languages[checked], strict=True))
        gold = from_levels(examples.levels[checked])

        def evaluate(prompts: list[Prompt], round_: int) -> list[float]:
            # Seeds that fail mean wrong settings; a later prompt that confuses just scores low.
            max_missing = settings.max_missing if round_ == 1 else 1
            scores = self.asker.score(self.backend, prompts, rows, False, max_missing)
            return [prompt_score(gold, own) for own in scores]

        def rewrite(templates: list[str], round_: int) -> list[str | None]:
            rewritten = self.backend.rewrite(templates, seed + round_)
            return [None if flaw(t, settings.placeholders) else t for t in rewritten]

        fullest = self.pool.fullest()
        self.tried = search(
            settings.search, settings.read_seeds(), evaluate, rewrite, fullest, seed
        )

        self.kept = [candidate.prompt for candidate in self.tried[: settings.search.keep]]
        scores = self.no_scores(len(examples.texts))
        scores[held_out] = self._score_texts(examples.texts[held_out], examples.languages[held_out])
        if self.account:
            self.searched, self.replied_as = self.account.used, tuple(sorted(self._chat.models))
        return scores

    def _score(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        max_missing = 1 if self.may_go_unanswered else self.settings.max_missing
        rows = list(zip(texts, languages, strict=True))
        scores = self.asker.score(self.backend, self.kept, rows, True, max_missing)
        if self.account:
            used, price = self.account.used, self.account.price
            note(f"So far, cached or not: {used.requests:,} replies, ${used.cost(price):,.2f}.")
        answers = (~np.isnan(scores)).sum(axis=0)
        return np.nansum(scores, axis=0) / np.where(answers, answers, np.nan)

    @property
    def reads_unseen_languages(self) -> bool:
        return not self.settings.languages

    @property
    def reader(self) -> Reader:
        limit = self.settings.max_characters
        return Reader(limit, lambda texts: np.array([len(t) > limit for t in texts], bool), False)

    def refused(self, rows: pd.DataFrame, scores: np.ndarray, track: str) -> np.ndarray:
        asked = [track in self.asker.forms_in(language) for language in rows["language"]]
        return np.asarray(self.serves(rows["language"]) & asked & np.isnan(scores).all(axis=1))

    def probe(self, texts: np.ndarray, languages: list[str]) -> dict[str, np.ndarray]:
        """For an API member, a hash of what it would send: loading a model sends nothing."""
        if not self.settings.api:
            return super().probe(texts, languages)
        asked = [
            self.asker.questions(self.kept[0], t, own, True) for own in languages for t in texts
        ]
        bodies = [messages.question_body(self.settings.api, q) for by in asked for q in by.values()]
        return {"requests": np.frombuffer(key_of(bodies), dtype=np.uint8)}

    def probe_languages(self, known: Iterable[str]) -> list[str]:
        """A local model is slow, and runs the same code in every language."""
        return super().probe_languages(known)[: None if self.settings.api else 1]

    def plots(self) -> dict[str, pd.DataFrame]:
        return {"search": findings.by_round(self.tried, self.settings.search.keep)}

    def save(self, folder: Path) -> None:
        super().save(folder)
        notes = {"usage": asdict(self.searched), "replied_as": list(self.replied_as)}
        findings.write(folder, self.tried, len(self.kept), self.pool, notes)

    def _load_files(self, folder: Path) -> None:
        self.kept, self.pool, notes = findings.read(folder)
        self.searched, self.replied_as = Usage(**notes["usage"]), tuple(notes["replied_as"])


def open_account(name: str, endpoint: Endpoint, params: Params) -> Account:
    prices = {price.model: price for price in params.get("prices", list[Price])}
    price = prices.get(endpoint.model)
    if not price and not endpoint.is_free:
        raise EmovoteError(
            f"the member {name} uses {endpoint.model}, which has no price. Add it to `prices` in "
            "params.yaml, with 0 if the server is your own."
        )
    limits = params.get("limits", dict[str, Limits]).get(name, Limits())
    free = Price(model=endpoint.model, input=0, output=0)
    return Account(limits, price or free, f"limits.{name}.spending_cap")


MEMBER = Prompted
