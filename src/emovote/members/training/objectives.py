"""What training minimises, and what early stopping maximises.

Arrays are (texts, emotions, levels). A NaN target is unknown and counts for nothing.
"""

import numpy as np
import torch

from emovote.core.scoring import f1, macro


def bce(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Binary cross-entropy, summed."""
    return torch.nn.functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), weight=(~targets.isnan()).float(), reduction="sum"
    )


def zlpr(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """log(1 + sum over negatives of e^s) + log(1 + sum over positives of e^-s), summed.

    The inner sums run across a text's emotions, so absent emotions cannot drown a present one.
    """
    zero = torch.zeros_like(logits[:, :1])
    sides = (
        logits.masked_fill(targets != 0, -torch.inf),
        (-logits).masked_fill(targets != 1, -torch.inf),
    )
    return torch.stack([torch.cat([zero, side], dim=1).logsumexp(dim=1) for side in sides]).sum()


LOSSES = {"bce": bce, "zlpr": zlpr}


def average_precision(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Averaged over outputs by their positives. Unlike the loss, it ignores overconfidence."""
    from sklearn.metrics import average_precision_score  # a second that `check` can spare

    total = 0.0
    columns = (side.reshape(len(side), -1).T for side in (targets, probabilities))
    for gold, scores in zip(*columns, strict=True):
        known = ~np.isnan(gold)
        if positives := gold[known].sum():
            total += positives * average_precision_score(gold[known], scores[known])
    return float(total / max(np.nansum(targets), 1))


def macro_f1(targets: np.ndarray, probabilities: np.ndarray, threshold: float) -> float:
    """Track A's metric, on the first level that has labels."""
    level = np.isnan(targets).all(axis=(0, 1)).argmin()
    return macro(f1(targets[..., level], (probabilities[..., level] >= threshold).astype(float)))


def base_logits(targets: np.ndarray) -> torch.Tensor:
    """A head's first biases, or the first steps go on learning that most emotions are absent."""
    rates = (np.nansum(targets, axis=0) + 1) / ((~np.isnan(targets)).sum(axis=0) + 2)
    return torch.from_numpy(rates).logit().flatten()
