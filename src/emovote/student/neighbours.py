"""For each token, the nearest others in the guide's embeddings: words that could stand for it."""

import unicodedata

import numpy as np
import torch

from emovote.runtime.progress import progress
from emovote.student.vocabulary import MARKS, Vocabulary

NEIGHBOURS = 16
DIRECTIONS = 256  # the embeddings' main ones, which are enough to compare them by
SAMPLE = 50_000
QUERIES = 256  # at a time
GROUP = 64


def nearest(
    embeddings: torch.Tensor, used: np.ndarray, choices: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """(tokens, NEIGHBOURS): for the `used` ones, among the `choices` of their kind; or itself."""
    sample = embeddings[:: 1 + len(embeddings) // SAMPLE].float()
    mean = sample.mean(dim=0)
    main = torch.linalg.eigh((sample - mean).T @ (sample - mean))[1][:, -DIRECTIONS:]

    def unit(ids: np.ndarray) -> torch.Tensor:
        parts = [(embeddings[own] - mean) @ main for own in torch.from_numpy(ids).split(SAMPLE)]
        return torch.nn.functional.normalize(torch.cat(parts))

    found = np.repeat(np.arange(len(kinds), dtype=np.int32)[:, None], NEIGHBOURS, axis=1)
    with progress("Finding similar words", len(used), "tokens") as bar:
        for kind in np.unique(kinds[used]):
            own, others = used[kinds[used] == kind], choices[kinds[choices] == kind]
            if len(others) < 2:
                continue
            vectors = unit(others)
            for queries in np.array_split(own, 1 + len(own) // QUERIES):
                best = _highest(unit(queries) @ vectors.T, NEIGHBOURS + 1)[:, 1:]  # not itself
                found[queries] = others[best[:, np.arange(NEIGHBOURS) % best.shape[1]]]
                bar.update(len(queries))
    return found


def token_kinds(vocabulary: Vocabulary) -> np.ndarray:
    """A token stands only for one that also starts or continues a word, and is in its script."""
    scripts = [
        unicodedata.name(own[:1] or " ", "").partition(" ")[0] if own[:1].isalpha() else ""
        for own in vocabulary.pieces
    ]
    return np.asarray(
        np.unique(scripts, return_inverse=True)[1] * (len(MARKS) + 1) + vocabulary.marks
    )


def _highest(scores: torch.Tensor, count: int) -> np.ndarray:
    """As `topk`, but several times as fast: they all lie in the groups with the highest tops."""
    rows, columns = scores.shape
    if columns < count * GROUP:
        return scores.topk(min(count, columns)).indices.numpy()
    groups = torch.nn.functional.pad(scores, (0, -columns % GROUP), value=-2).view(rows, -1, GROUP)
    best = groups.amax(dim=2).topk(count).indices
    within = groups[torch.arange(rows)[:, None], best].flatten(1).topk(count).indices
    return (best.gather(1, within // GROUP) * GROUP + within % GROUP).numpy()
