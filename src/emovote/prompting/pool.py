"""What a prompted member knows of the training data: a few examples, and each language's labels."""

import numpy as np

from emovote.core.params import Settings
from emovote.core.tables import TRAINED_TRACKS


class Example(Settings):
    text: str
    language: str
    labels: dict[str, dict[str, int]]  # by track and emotion; unknown ones are left out


class Pool(Settings):
    seed: int
    emotions: dict[str, dict[str, tuple[str, ...]]]  # by language and track
    mean_intensity: dict[str, float]  # where the emotion is present
    examples: list[Example]

    def fullest(self) -> list[int]:
        """The examples that answer the most questions, for prompts, which serve every language."""
        sizes = [sum(map(len, example.labels.values())) for example in self.examples]
        return list(np.flatnonzero(np.array(sizes) == max(sizes, default=0)).tolist())


def divide_pool(
    languages: np.ndarray, in_pool: np.ndarray, examples: int, validation: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows to show (up to `examples` a language), and others to validate on (languages in turn)."""
    shown: list[int] = []
    turns: list[tuple[int, int]] = []
    for language in np.unique(languages):
        rng = np.random.default_rng(seed)  # anew, so that another language changes nothing here
        own = rng.permutation(np.flatnonzero(in_pool & (languages == language)))
        count = min(examples, (len(own) + 1) // 3)
        shown += own[:count].tolist()
        turns += enumerate(own[count:].tolist())
    checked = [row for _, row in sorted(turns)[:validation]]
    return np.array(shown, dtype=int), np.array(checked, dtype=int)


def make_pool(
    texts: np.ndarray,
    languages: np.ndarray,
    labels: np.ndarray,
    shown: np.ndarray,
    emotions: list[str],
    seed: int,
) -> Pool:
    """`labels` are (texts, emotions, tracks)."""

    def known(cells: np.ndarray) -> dict[str, dict[str, int]]:
        by_track = {
            track: {e: int(v) for e, v in zip(emotions, column, strict=True) if not np.isnan(v)}
            for track, column in zip(TRAINED_TRACKS, cells.T, strict=True)
        }
        return {track: own for track, own in by_track.items() if own}

    intensity = labels[..., 1]
    means = np.nansum(intensity, axis=0) / np.maximum((intensity > 0).sum(axis=0), 1)
    return Pool(
        seed=seed,
        emotions={
            language: {
                track: tuple(own)
                for track, own in known(np.fmax.reduce(labels[languages == language])).items()
            }
            for language in np.unique(languages)
        },
        mean_intensity=dict(zip(emotions, means.tolist(), strict=True)),
        examples=[
            Example(text=texts[row], language=languages[row], labels=known(labels[row]))
            for row in shown
        ],
    )
