"""The API back end: OpenAI, DeepSeek, or any server that speaks OpenAI's chat API."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from emovote.prompting.backend import Question
from emovote.prompting.chat import Chat, NoReply, NotCached
from emovote.prompting.messages import question_body, rewrite_body
from emovote.prompting.replies import plain_reply, read_levels
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note, progress

FAILURES_SHOWN = 3


class ApiBackend:
    def __init__(self, chat: Chat) -> None:
        self.chat, self.endpoint = chat, chat.endpoint

    def answer(self, questions: Sequence[Question], max_missing: float) -> list[np.ndarray]:
        answers: dict[Question, np.ndarray] = {}
        failures: list[str] = []

        def ask(question: Question, send: bool = True) -> None:
            try:
                levels = self._levels(question, send)
                answers[question] = np.eye(question.highest + 1)[list(levels)]
            except NoReply as failure:
                answers[question] = np.full((len(question.emotions), question.highest + 1), np.nan)
                failures.append(f"{question.text[:80]!r} got {failure}")
                if len(failures) > max_missing * len(questions):
                    raise self._too_many(failures, max_missing) from None
            bar.update()

        with progress(f"Asking {self.endpoint.model}", len(questions), "questions") as bar:
            for question in questions:  # first, so that all that was paid counts toward the cap
                with suppress(NotCached):
                    ask(question, send=False)
            self.chat.for_each(ask, [question for question in questions if question not in answers])
        if failures:
            note(f"{len(failures):,} answers are missing. For one, {failures[0]}")
        return [answers[question] for question in questions]

    def rewrite(self, templates: Sequence[str], variant: int) -> list[str]:
        rewritten = dict.fromkeys(templates, "")

        def ask(template: str) -> None:
            with suppress(NoReply):
                reply = self.chat.reply(rewrite_body(self.endpoint, template, variant), variant)
                if reply.content and reply.ending != "length":
                    rewritten[template] = plain_reply(reply.content)

        self.chat.for_each(ask, list(rewritten))
        return [rewritten[template] for template in templates]

    def _levels(self, question: Question, send: bool) -> tuple[int, ...]:
        remind = False
        for attempt in range(self.endpoint.attempts):
            reply = self.chat.reply(question_body(self.endpoint, question, remind), attempt, send)
            if levels := read_levels(reply.content or "", question):
                return levels
            if reply.content:
                remind = True
            else:  # a filter or a refusal may be about one of the examples
                question = question._replace(examples=())
        said = repr(reply.content[:200]) if reply.content else "no content"
        raise NoReply(f"{said} (it ended with {reply.ending[:200]!r})")

    def _too_many(self, failures: list[str], max_missing: float) -> EmovoteError:
        examples = "".join(f"\n  {failure}" for failure in failures[:FAILURES_SHOWN])
        return EmovoteError(
            f"{self.endpoint.model} gave no readable answer to over {max_missing:.0%} of the "
            "questions. Check this member's api settings, or raise its attempts or max_missing. "
            f"For example:{examples}"
        )
