"""The local back end: a model in this process, one question per emotion, read from the logits."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers

from emovote.core.devices import (
    after_pass,
    give_back_memory,
    memory_explained,
    pick_device,
    pick_dtype,
    require_finite,
    start_on,
)
from emovote.core.hub import load_model, load_pretrained, load_tokenizer
from emovote.core.params import Precision
from emovote.prompting.backend import Question
from emovote.prompting.cache import ReplyCache, key_of
from emovote.prompting.templates import fill
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import progress

WORDS = {1: ("no", "yes"), 3: ("no", "low", "moderate", "high")}
FORMATS = {1: "Answer yes or no.", 3: "Answer with its strength: no, low, moderate or high."}
BATCH_TOKENS = 2048
QUESTIONS_AT_ONCE = 4096  # enough to fill batches of one length, and few enough for memory
REWRITE = 'Paraphrase the following sentence: "{wording}"\nParaphrase:'
REWRITE_SAMPLES = 8
# Small models cannot copy a placeholder, and T5 cannot even write a brace.
STAND_IN = "jealousy"

Turns = list[tuple[str, str]]  # each a request and its answer; the last answer is to come


def checked_config(model: str) -> Any:
    config = load_pretrained(transformers.AutoConfig, model)
    if not config.is_encoder_decoder and not load_tokenizer(model).chat_template:
        raise EmovoteError(f"{model} has no chat template. Name a chat model, or one like Flan-T5.")
    return config


class LocalBackend:
    def __init__(self, model: str, precision: Precision, cache: ReplyCache | None) -> None:
        self.name, self.cache = model, cache
        self.config, self.tokenizer = checked_config(model), load_tokenizer(model)
        self.device = pick_device()
        self.dtype = pick_dtype(precision, self.device, self.config.model_type)
        controls = [token for token in self.tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._control_tokens = re.compile("|".join(map(re.escape, controls)) or "(?!)")

    @cached_property
    def model(self) -> Any:
        """Loaded at the first question that is not in the cache."""
        start_on(self.device, self.dtype, self.name)
        kind = transformers.AutoModelForCausalLM
        if self.config.is_encoder_decoder:
            kind = transformers.AutoModelForSeq2SeqLM  # type: ignore[assignment]
        if getattr(self.config, "dense_act_fn", None) == "gelu_new":
            self.config.dense_act_fn = "gelu_pytorch_tanh"  # the same function, in one step
        options = {"config": self.config, "dtype": self.dtype, "device_map": {"": self.device}}
        return load_model(kind, self.name, **options).eval()

    def answer(self, questions: Sequence[Question], max_missing: float) -> list[np.ndarray]:
        answers = []
        total = sum(len(question.emotions) for question in questions)
        with progress(f"Asking {self.name.partition('@')[0]}", total, "questions") as bar:
            for start in range(0, len(questions), QUESTIONS_AT_ONCE):
                part = questions[start : start + QUESTIONS_AT_ONCE]
                asked = [
                    (self._render(self._turns(question, index)), question.highest)
                    for question in part
                    for index in range(len(question.emotions))
                ]
                found = iter(self._probabilities(asked, bar))
                answers += [np.array([next(found) for _ in q.emotions]) for q in part]
        return answers

    def rewrite(self, templates: Sequence[str], variant: int) -> list[str]:
        return [self._rewrite(template, variant) for template in templates]

    def _turns(self, question: Question, index: int) -> Turns:
        def request(text: str) -> str:
            # On one line and with control tokens broken up, a text cannot pose as a turn.
            return fill(
                question.template,
                text=self._defused(" ".join(text.split())),
                emotion=self._defused(question.emotions[index]),
                format=FORMATS[question.highest],
            )

        words = WORDS[question.highest]
        turns = [(request(text), words[levels[index]]) for text, levels in question.examples]
        return [*turns, (request(question.text), "")]

    def _defused(self, text: str) -> str:
        return self._control_tokens.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def _render(self, turns: Turns) -> str:
        if self.config.is_encoder_decoder:
            return "\n\n".join(f"{request}\n{answer}" for request, answer in turns).strip()
        messages = [
            {"role": role, "content": content}
            for turn in turns
            for role, content in zip(("user", "assistant"), turn, strict=True)
        ]
        # Some templates would think first, or print today's date.
        options = {"enable_thinking": False, "date_string": "1 Jan 2025"}
        return str(
            self.tokenizer.apply_chat_template(
                messages[:-1], tokenize=False, add_generation_prompt=True, **options
            )
        )

    def _encode(self, prompts: list[str]) -> list[list[int]]:
        own_controls = self.config.is_encoder_decoder  # a chat template has added its own
        ids: list[list[int]] = self.tokenizer(prompts, add_special_tokens=own_controls).input_ids
        room = getattr(self.config, "max_position_embeddings", None)
        if room and max(map(len, ids)) > room:
            raise EmovoteError(
                f"a prompt has {max(map(len, ids)):,} tokens, and {self.name} takes {room:,}. "
                "Lower this member's max_characters, shots or search.max_examples."
            )
        return ids

    def _probabilities(self, asked: list[tuple[str, int]], bar: Any) -> list[list[float]]:
        keys = [self._key(prompt, WORDS[highest]) for prompt, highest in asked]
        found: list[Any] = [self.cache and self.cache.get(key) for key in keys]
        new = [row for row, stored in enumerate(found) if not stored]
        bar.update(len(asked) - len(new))
        # Prompts of one length need no padding, so an answer does not depend on its batch.
        alike: dict[tuple[int, int], list[tuple[int, list[int]]]] = {}
        encoded = self._encode([asked[row][0] for row in new]) if new else []
        for row, ids in zip(new, encoded, strict=True):
            alike.setdefault((len(ids), asked[row][1]), []).append((row, ids))
        for (length, highest), group in alike.items():
            size = max(1, BATCH_TOKENS // length)
            for start in range(0, len(group), size):
                rows, batch = zip(*group[start : start + size], strict=True)
                for row, levels in zip(rows, self._run(batch, WORDS[highest]), strict=True):
                    found[row] = levels
                if self.cache:
                    self.cache.put({keys[row]: found[row] for row in rows})
                bar.update(len(rows))
        return found

    @torch.inference_mode()
    @memory_explained()
    def _run(self, batch: Sequence[list[int]], words: tuple[str, ...]) -> list[list[float]]:
        ids = torch.tensor(batch, device=self.device)
        options: dict[str, Any] = {"logits_to_keep": 1}
        if self.config.is_encoder_decoder:
            start = torch.full_like(ids[:, :1], self.config.decoder_start_token_id)
            options = {"decoder_input_ids": start}
        logits = self.model(input_ids=ids, use_cache=False, **options).logits[:, -1].float()
        by_word = [logits[:, tokens].logsumexp(dim=1) for tokens in self._first_tokens(words)]
        probabilities = torch.stack(by_word, dim=1).softmax(dim=1)
        require_finite(probabilities, self.dtype)  # or the cache would keep it
        after_pass(self.device)
        return list(probabilities.tolist())

    def _first_tokens(self, words: tuple[str, ...]) -> list[list[int]]:
        """The token that each word starts with, in lower case and capitalised."""
        spellings = [
            self.tokenizer([word, word.title()], add_special_tokens=False).input_ids
            for word in words
        ]
        starts = [{ids[0] for ids in own} for own in spellings]
        unique = [
            sorted(own.difference(*(other for other in starts if other is not own)))
            for own in starts
        ]
        if not all(unique):
            raise EmovoteError(f"{self.name} has no separate tokens for {', '.join(words)}.")
        return unique

    def _rewrite(self, template: str, variant: int) -> str:
        """Paraphrase the stretch of wording that names the emotion."""
        pieces = re.split(r"\{text\}|\{format\}|\n", template)
        wording = next(piece for piece in pieces if "{emotion}" in piece).strip(' ".')
        prompt = self._render([(REWRITE.format(wording=fill(wording, emotion=STAND_IN)), "")])
        key = self._key(prompt, variant)
        samples: Any = self.cache and self.cache.get(key)
        if not samples:
            samples = self._write(prompt, seed=int.from_bytes(key[:4]))
            if self.cache:
                self.cache.put({key: samples})
        for sample in samples:
            line = sample.strip().partition("\n")[0].strip(' ".')
            line = re.sub(STAND_IN, "{emotion}", line, flags=re.IGNORECASE)
            # A small model often copies the question, or answers it.
            if "{emotion}" in line and line != wording and ("?" in line) == ("?" in wording):
                return template.replace(wording, line, 1)
        return ""

    @torch.inference_mode()
    @memory_explained()
    def _write(self, prompt: str, seed: int) -> list[str]:
        ids = torch.tensor(self._encode([prompt]) * REWRITE_SAMPLES, device=self.device)
        model = self.model  # before the seed, since loading may draw random numbers
        torch.manual_seed(seed)
        sampling = {"do_sample": True, "temperature": 0.9, "top_p": 0.9, "max_new_tokens": 48}
        written = model.generate(ids, attention_mask=torch.ones_like(ids), **sampling)
        give_back_memory(self.device)  # each new token brought new shapes
        start = 0 if self.config.is_encoder_decoder else ids.shape[1]
        return list(self.tokenizer.batch_decode(written[:, start:], skip_special_tokens=True))

    def _key(self, prompt: str, wanted: object) -> bytes:
        return key_of([self.name, str(self.dtype), prompt, wanted])
