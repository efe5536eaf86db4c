"""The task's metrics as a local `evaluate` metric, which needs no download."""

from typing import Any

import datasets
import evaluate
import numpy as np

from emovote.core.scoring import METRIC


class TaskMetric(evaluate.Metric):
    """`TaskMetric("b")` is Pearson's r, and those of "a" and "c" are F1, each per emotion."""

    def _info(self) -> evaluate.MetricInfo:
        # Floats, because an integer feature has no NaN for a missing label.
        row = datasets.Sequence(datasets.Value("float32"))
        return evaluate.MetricInfo(
            description="SemEval-2025 Task 11: F1 (Track A) or Pearson's r (Track B) per emotion.",
            citation="",
            features=datasets.Features({"predictions": row, "references": row}),
        )

    def _compute(self, predictions: Any, references: Any) -> dict[str, np.ndarray]:
        gold, predicted = (np.array(rows[:], dtype=float) for rows in (references, predictions))
        if (np.nan_to_num(predicted) % 1).any():
            raise ValueError("The task scores whole labels, not probabilities.")
        scores = METRIC[self.config_name](gold, predicted)
        if self.config_name == "b":
            scores = scores.round(4)  # as the organisers' script does, before it averages
        return {"scores": scores}
