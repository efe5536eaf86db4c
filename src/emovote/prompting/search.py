"""PAI's Algorithm 1: score prompts, grow the good ones, and keep the best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from emovote.core.params import Settings
from emovote.core.scoring import macro, pearson
from emovote.prompting.asking import Prompt

Operator = Literal["seed", "ContextAugment", "StructVar"]


class SearchSettings(Settings):
    rounds: PositiveInt  # T_max
    prune_below: float = Field(ge=-1, le=1)  # tau
    min_gain: NonNegativeFloat  # eta
    keep: PositiveInt  # k
    population: PositiveInt
    validation_rows: PositiveInt
    max_examples: NonNegativeInt

    def most_prompts(self, seeds: int) -> int:
        return seeds + (self.rounds - 1) * 2 * max(self.population, self.keep)


@dataclass(frozen=True)
class Candidate:
    number: int
    round: int
    operator: Operator
    parent: int | None
    prompt: Prompt
    score: float


def search(
    settings: SearchSettings,
    seeds: list[str],
    evaluate: Callable[[list[Prompt], int], Sequence[float]],
    rewrite: Callable[[list[str], int], Sequence[str | None]],
    examples: list[int],
    seed: int,
) -> list[Candidate]:
    """Every prompt that was tried, best first. `rewrite` gives None for one that it spoilt."""
    rng = np.random.default_rng(seed)
    tried: list[Candidate] = []
    new: dict[Prompt, tuple[Operator, int | None]] = {Prompt(s): ("seed", None) for s in seeds}
    for round_ in range(1, settings.rounds + 1):
        best_before = tried[0].score if tried else -np.inf
        for prompt, score in zip(new, evaluate(list(new), round_), strict=True):
            tried.append(Candidate(len(tried) + 1, round_, *new[prompt], prompt, score))
        tried.sort(key=lambda candidate: (-candidate.score, candidate.number))
        print(
            f"Round {round_}: {len(new)} new prompts; the best so far scores {tried[0].score:.3f}"
        )
        if round_ == settings.rounds or tried[0].score - best_before < settings.min_gain:
            break

        parents = prune(tried, settings)
        rewritten = rewrite([parent.prompt.template for parent in parents], round_)
        new = {}
        for parent, template in zip(parents, rewritten, strict=True):
            unused = [place for place in examples if place not in parent.prompt.examples]
            if unused and settings.max_examples:  # a full prompt gives up its oldest example
                shown = (*parent.prompt.examples, int(rng.choice(unused)))[-settings.max_examples :]
                child = parent.prompt._replace(examples=shown)
                new.setdefault(child, ("ContextAugment", parent.number))
            if template:
                child = parent.prompt._replace(template=template)
                new.setdefault(child, ("StructVar", parent.number))
        for candidate in tried:
            new.pop(candidate.prompt, None)
    return tried


def prune(ranked: list[Candidate], settings: SearchSettings) -> list[Candidate]:
    """The best that reach tau, but never fewer than k: in many languages no model reaches 0.5."""
    good = sum(candidate.score >= settings.prune_below for candidate in ranked)
    return ranked[: max(min(good, settings.population), settings.keep)]


def prompt_score(gold: np.ndarray, scores: np.ndarray) -> float:
    """The mean of the tracks' metrics, for arrays of (rows, emotions, tracks).

    It shrinks with the share of missing answers, so a prompt cannot win by skipping hard rows.
    """
    answered = ~np.isnan(gold + scores)
    best_f1 = [
        _best_f1(gold[rows, emotion, 0], scores[rows, emotion, 0])
        for emotion, rows in enumerate(answered[..., 0].T)
    ]
    by_track = [macro(np.array(best_f1)), macro(pearson(gold[..., 1], scores[..., 1]))]
    score = np.nan_to_num(macro(np.array(by_track)))
    return float(min(score, score * answered.sum() / max((~np.isnan(gold)).sum(), 1)))


def _best_f1(gold: np.ndarray, scores: np.ndarray) -> float:
    """At the best threshold above 0, since a plain no is never a yes."""
    if not gold.any():
        return np.nan
    chosen = scores >= np.unique(scores[scores > 0])[:, None]
    return float(np.max(2 * (chosen @ gold) / (chosen.sum(axis=1) + gold.sum()), initial=0))
