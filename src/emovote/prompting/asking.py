"""From prompts and texts to a back end's questions, and from its answers to scores."""

import random
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from emovote.core.params import Settings
from emovote.core.tables import TRAINED_TRACKS
from emovote.core.texts import normalise
from emovote.prompting.backend import Backend, Question
from emovote.prompting.pool import Example, Pool

Form = tuple[tuple[str, ...], int]  # the emotions that a question names, and its highest level


class AskingSettings(Settings):
    shots: tuple[NonNegativeInt, NonNegativeInt]
    graded: bool
    max_characters: PositiveInt
    max_missing: float = Field(0.05, ge=0, lt=1)

    @model_validator(mode="after")
    def _shots_are_a_range(self) -> Self:
        if self.shots[0] > self.shots[1]:
            raise ValueError("shots is the least and then the most, such as [2, 3]")
        return self


class Prompt(NamedTuple):
    template: str
    examples: tuple[int, ...] = ()  # those that ContextAugment folded in, by place in the pool


class Asker:
    def __init__(
        self, settings: AskingSettings, pool: Pool, emotions: list[str], transfer: bool
    ) -> None:
        self.settings, self.pool, self.emotions = settings, pool, emotions
        self.forms = {
            language: _forms(own, settings.graded, transfer)
            for language, own in pool.emotions.items()
        }
        every = {
            track: tuple(
                e
                for e in emotions
                if any(e in own.get(track, ()) for own in pool.emotions.values())
            )
            for track in TRAINED_TRACKS
        }
        self._any_language = _forms(
            {t: own for t, own in every.items() if own}, settings.graded, transfer
        )
        self._normal = [normalise(example.text) for example in pool.examples]
        self._candidates = {
            (language, form): [
                place
                for place, example in enumerate(pool.examples)
                if example.language == language and _levels(example, form)
            ]
            for language, forms in self.forms.items()
            for form in forms.values()
        }

    def forms_in(self, language: str) -> dict[str, Form]:
        """By track. A language that it never saw is asked for every label."""
        return self.forms.get(language, self._any_language)

    def questions(
        self, prompt: Prompt, text: str, language: str, shots: bool
    ) -> dict[str, Question]:
        """By track. With `shots`, random examples in the text's language follow the prompt's."""
        normal, longest = normalise(text), self.settings.max_characters
        questions = {}
        for track, form in self.forms_in(language).items():
            places = [place for place in prompt.examples if self._normal[place] != normal]
            if shots:
                # Seeded by the text, so it gets the same examples alone as in a batch.
                rng = random.Random(f"{self.pool.seed}:{prompt.template}{prompt.examples}:{normal}")
                others = [
                    place
                    for place in self._candidates.get((language, form), [])
                    if place not in places and self._normal[place] != normal
                ]
                # Only `random()` is sure to stay the same in later Pythons, as the cache needs.
                least, most = self.settings.shots
                count = least + int(rng.random() * (most - least + 1))
                places += sorted(others, key=lambda _: rng.random())[:count]
            shown = [self.pool.examples[place] for place in places]
            examples = tuple((e.text[:longest], own) for e in shown if (own := _levels(e, form)))
            questions[track] = Question(prompt.template, examples, text[:longest], *form)
        return questions

    def score(
        self,
        backend: Backend,
        prompts: Sequence[Prompt],
        rows: Sequence[tuple[str, str]],
        shots: bool,
        max_missing: float,
    ) -> np.ndarray:
        """Rows are a text and its language. Returns (prompts, rows, emotions, tracks)."""
        asked = [[self.questions(p, *row, shots) for row in rows] for p in prompts]
        distinct = list(dict.fromkeys(q for own in asked for row in own for q in row.values()))
        answers = dict(zip(distinct, backend.answer(distinct, max_missing), strict=True))

        scores = np.full((len(prompts), len(rows), len(self.emotions), 2), np.nan, np.float32)
        column = {emotion: index for index, emotion in enumerate(self.emotions)}
        for prompt, row in np.ndindex(scores.shape[:2]):
            for track, question in asked[prompt][row].items():
                columns = [column[emotion] for emotion in question.emotions]
                value = self._value(track, question, answers[question])
                scores[prompt, row, columns, TRAINED_TRACKS.index(track)] = value
        return scores

    def _value(self, track: str, question: Question, probabilities: np.ndarray) -> np.ndarray:
        present = probabilities[:, 1:].sum(axis=1)
        if track == "a":
            return present
        if question.highest == 1:  # a yes stands for the emotion's usual strength
            return present * [self.pool.mean_intensity[emotion] for emotion in question.emotions]
        return probabilities @ np.arange(question.highest + 1)


def _forms(emotions: dict[str, tuple[str, ...]], graded: bool, transfer: bool) -> dict[str, Form]:
    """With transfer, Track B's question answers Track A too."""
    forms = {track: (own, 3 if graded and track == "b" else 1) for track, own in emotions.items()}
    if transfer and emotions.get("a") == emotions.get("b"):
        return dict.fromkeys(forms, forms.get("b", ((), 1)))
    return forms


def _levels(example: Example, form: Form) -> tuple[int, ...] | None:
    """The example's answer to a question of this form, if it has all those labels."""
    emotions, highest = form
    labels = example.labels.get("b", {}) | (example.labels.get("a", {}) if highest == 1 else {})
    return (
        tuple(min(labels[e], highest) for e in emotions) if labels.keys() >= set(emotions) else None
    )
