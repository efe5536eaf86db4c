"""The API back end: OpenAI, DeepSeek, or any server that speaks OpenAI's chat API."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

import numpy as np

from emovote.prompting.backend import Question
from emovote.prompting.chat import Chat, NotCached
from emovote.prompting.client import NoReply, Rejected
from emovote.prompting.messages import question_body, rewrite_body
from emovote.prompting.replies import plain_reply, read_levels
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import note, progress

FAILURES_SHOWN = 3


class _Unreadable(Exception):
    """The model replied to every attempt, and never with an answer."""


class ApiBackend:
    def __init__(self, chat: Chat, max_failed: float = 0.05, may_reject: bool = False) -> None:
        """`max_failed` is the share that the server may fail on, whatever the model may.

        With `may_reject`, a text that it rejects is no failure: a filter may be the cause.
        """
        self.chat, self.endpoint = chat, chat.endpoint
        self.max_failed, self.may_reject = max_failed, may_reject

    def answer(self, questions: Sequence[Question], max_missing: float) -> list[np.ndarray]:
        answers: dict[Question, np.ndarray] = {}
        missing: list[str] = []
        failed: list[str] = []

        def ask(question: Question, send: bool = True) -> None:
            try:
                levels = self._levels(question, send)
                answers[question] = np.eye(question.highest + 1)[list(levels)]
            except (NoReply, _Unreadable) as failure:
                answers[question] = np.full((len(question.emotions), question.highest + 1), np.nan)
                described = f"{question.text[:80]!r} got {failure}"
                missing.append(described)
                excused = self.may_reject and isinstance(failure, Rejected)
                failed.extend([described] * (isinstance(failure, NoReply) and not excused))
                for own, share in ((missing, max_missing), (failed, self.max_failed)):
                    if len(own) > share * len(questions):
                        raise self._too_many(own, share) from None
            bar.update()

        asking = f"Asking {self.endpoint.model}"
        with self._alone(), progress(asking, len(questions), "questions") as bar:
            for question in questions:  # first, so that all that was paid counts toward the cap
                with suppress(NotCached):
                    ask(question, send=False)
            self.chat.for_each(ask, [question for question in questions if question not in answers])
        if missing:
            note(f"{len(missing):,} answers are missing. For one, {missing[0]}")
        return [answers[question] for question in questions]

    def rewrite(self, templates: Sequence[str], variant: int) -> list[str]:
        rewritten = dict.fromkeys(templates, "")

        def ask(template: str) -> None:
            try:
                reply = self.chat.reply(rewrite_body(self.endpoint, template, variant), variant)
            except NoReply as failure:  # going on without it, a rerun would find other prompts
                raise EmovoteError(f"a request to rewrite a prompt got {failure}") from None
            if reply.content and reply.ending != "length":
                rewritten[template] = plain_reply(reply.content)

        with self._alone():
            self.chat.for_each(ask, list(rewritten))
        return [rewritten[template] for template in templates]

    def _alone(self) -> AbstractContextManager[None]:
        return self.chat.cache.alone([self.endpoint.address.rstrip("/"), self.endpoint.model])

    def _levels(self, question: Question, send: bool) -> tuple[int, ...]:
        """A refusal, a filter or a prompt that is too long may be the examples' fault."""
        remind = False
        for attempt in range(self.endpoint.attempts):
            try:
                reply = self.chat.reply(
                    question_body(self.endpoint, question, remind), attempt, send
                )
            except Rejected:
                if not question.examples:
                    raise
                return self._levels(question._replace(examples=()), send)
            if levels := read_levels(reply.content or "", question, reply.ending == "length"):
                return levels
            if reply.content:
                remind = True
            else:
                question = question._replace(examples=())
        said = repr(reply.content[:200]) if reply.content else "no content"
        raise _Unreadable(f"{said} (it ended with {reply.ending[:200]!r})")

    def _too_many(self, failures: list[str], max_missing: float) -> EmovoteError:
        examples = "".join(f"\n  {failure}" for failure in failures[:FAILURES_SHOWN])
        return EmovoteError(
            f"{self.endpoint.model} gave no readable answer to over {max_missing:.0%} of the "
            "questions. Check this member's api settings, or raise its attempts or max_missing. "
            f"For example:{examples}"
        )
