"""What the API members of the current parameters will ask for, and what that costs."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emovote.core import tables
from emovote.core.params import Params
from emovote.data import source
from emovote.data.fetch import fetch
from emovote.data.split import Splits, SplitSettings, make_splits
from emovote.ensemble.roster import Members
from emovote.members.kinds.prompted import Prompted, PromptedSettings, open_account
from emovote.prompting.account import Account, Usage
from emovote.prompting.asking import Prompt
from emovote.prompting.messages import question_usage, rewrite_usage
from emovote.runtime.errors import EmovoteError

SAMPLED_TEXTS = 200  # a language


@dataclass(frozen=True)
class Estimate:
    member: str
    account: Account
    search: Usage
    inference: Usage

    @property
    def cost(self) -> float:
        return (self.search + self.inference).cost(self.account.price)

    def require_under_cap(self) -> None:
        cap = self.account.limits.spending_cap
        if self.cost > cap:
            raise EmovoteError(
                f"the member {self.member} would cost about ${self.cost:,.2f}, and its cap is "
                f"${cap:g}. Raise {self.account.cap_name}, or ask for less: see `emovote estimate`."
            )


def estimate(params: Params, names: list[str] | None = None) -> list[Estimate]:
    """For the API members among `names`, or in the roster. No model is asked, and no key read."""
    if names is None:
        names = params.get("run.members", Members).get("prompted", [])
    entries = {name: params.get(f"models.prompted.{name}", PromptedSettings) for name in names}
    accounts = {name: open_account(name, s.api, params) for name, s in entries.items() if s.api}
    if not accounts:
        return []
    splits, seed = current_splits(params), params.get("seed", int)
    return [
        Estimate(name, account, *_usage(entries[name], splits, seed))
        for name, account in accounts.items()
    ]


def describe(estimates: list[Estimate]) -> str:
    if not estimates:
        return "No member in run.members uses an API, so a run costs nothing."
    rows = [
        (
            e.member,
            part,
            *(f"{n:,}" for n in vars(usage).values()),
            f"${usage.cost(e.account.price):,.2f}",
        )
        for e in estimates
        for part, usage in (("search", e.search), ("inference", e.inference))
    ]
    header = ["member", "work", "requests", "tokens in", "tokens out", "cost"]
    lines = [pd.DataFrame(rows, columns=header).to_string(index=False), ""]
    for e in estimates:
        cap = e.account.limits.spending_cap
        verdict = "within" if e.cost <= cap else "ABOVE"
        lines.append(f"{e.member}: ${e.cost:,.2f}, {verdict} {e.account.cap_name} of ${cap:g}")
    note = "This assumes that the search runs every round, with no retries and an empty cache."
    return "\n".join([*lines, note])


def current_splits(params: Params) -> Splits:
    """Made anew, since those on disk may be absent, or from other parameters."""
    data = params.get("data", source.DataSettings)
    with tempfile.TemporaryDirectory() as scratch:
        raw = Path(scratch, "raw")
        fetch(source.files_to_fetch(data), raw)
        return make_splits(raw, params.get("split", SplitSettings), data)


def _usage(settings: PromptedSettings, splits: Splits, seed: int) -> tuple[Usage, Usage]:
    assert settings.api
    endpoint, search, seeds = settings.api, settings.search, settings.read_seeds()
    member = Prompted(settings, tables.emotions_in(splits.train))
    train = splits.train[member.serves(splits.train["language"])]
    checked, held_out = member.prepare(member.examples(train), seed)
    # A prompt gains at most one example a round. These are of the usual lengths.
    fullest = sorted(
        member.pool.fullest(), key=lambda place: len(member.pool.examples[place].text.encode())
    )
    folded = min(search.max_examples, search.rounds - 1, len(fullest))
    spread = tuple(fullest[len(fullest) * (n + 1) // (folded + 1)] for n in range(folded))
    prompt = Prompt(max(seeds, key=len), spread)

    def asking(rows: pd.DataFrame, shots: bool) -> Usage:
        total = Usage()
        for language, own in rows.drop_duplicates(["text", "language"]).groupby("language"):
            texts = own["text"].sample(min(len(own), SAMPLED_TEXTS), random_state=0)
            parts = texts.to_numpy(dtype=object)
            if shots and settings.long_texts == "whole":
                parts = member.reader.windows(parts, np.arange(len(parts))).texts
            asked = [member.asker.questions(prompt, t, str(language), shots) for t in parts]
            usages = [question_usage(endpoint, q) for by in asked for q in set(by.values())]
            total += sum(usages, Usage()) * (len(own) / len(texts))
        return total

    prompts = search.most_prompts(len(seeds))
    rewrites = rewrite_usage(endpoint, prompt.template) * ((prompts - len(seeds)) / 2)
    scored = pd.concat([train.iloc[held_out], splits.dev, splits.test])
    return (
        asking(train.iloc[checked], shots=False) * prompts + rewrites,
        asking(scored, shots=True) * min(search.keep, prompts),
    )
