"""An answer as Hugging Face's text-classification protocol has it: classes, likeliest first."""

from math import exp, log

from emovote.core.tables import HIGHEST_LABEL
from emovote.serving.schemas import Answer, Class, Parameters

LEAST = 5e-5  # what a score that was rounded to 0 may have been


def classes(answer: Answer, track: str, parameters: Parameters) -> list[Class]:
    """Scores are from 0 to 1, so an intensity is its share of the highest."""
    known = {name: score for name, score in answer["scores"].items() if score is not None}
    names = sorted(known, key=known.__getitem__, reverse=True)
    scores = [min(max(known[name] / HIGHEST_LABEL[track], 0.0), 1.0) for name in names]
    own_function = "softmax" if "predicted" in answer else "sigmoid"
    if parameters.function_to_apply not in (None, own_function):
        scores = _with_function(scores, own_function, parameters.function_to_apply)
    return [
        {"label": name, "score": score}
        for name, score in zip(names[: parameters.top_k], scores, strict=False)
    ]


def _with_function(scores: list[float], own: str, wanted: str | None) -> list[float]:
    """A vote has no logits, so they are what its `own` function would turn into its scores."""
    inside = [min(max(score, LEAST), 1 - LEAST) for score in scores]
    logits = [log(score if own == "softmax" else score / (1 - score)) for score in inside]
    if wanted == "sigmoid":
        return [1 / (1 + exp(-logit)) for logit in logits]
    total = sum(map(exp, logits))
    return [exp(logit) / total for logit in logits] if wanted == "softmax" else logits
