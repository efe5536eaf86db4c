"""Members that train one network per fold on one shared base model."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import pandas as pd
import torch

from emovote.core.devices import after_pass, memory_explained, require_finite
from emovote.members.backbones.batches import scoring_batches
from emovote.members.backbones.passes import Passes
from emovote.members.backbones.tokens import token_reader
from emovote.members.contract.examples import Examples, from_levels
from emovote.members.contract.member import Member
from emovote.members.reading.reader import Reader
from emovote.members.training.loop import Checkpoint, train_fold
from emovote.members.training.network import Inputs, Network, Weights
from emovote.members.training.objectives import base_logits
from emovote.members.training.optimizer import TrainingSettings
from emovote.members.training.parallel import Team, run_as_team
from emovote.members.training.steps import Job
from emovote.runtime.cluster import spread
from emovote.runtime.progress import progress

# Folds may take turns in one network. Each scores this many batches before the next is loaded.
BATCHES_PER_TURN = 16


S = TypeVar("S", bound=TrainingSettings)
Base = TypeVar("Base")


class Neural(Member[S], Generic[S, Base]):
    curve: list[dict[str, float]]  # one row per fold and epoch

    def __init__(self, settings: S, emotions: list[str]) -> None:
        super().__init__(settings.resolved(), emotions)

    @property
    def prefix(self) -> str:
        """What goes before each text."""
        return ""

    @abstractmethod
    def _load_base(self) -> Base: ...

    @abstractmethod
    def _inputs(self, base: Base, texts: np.ndarray, training: bool) -> Inputs: ...

    @abstractmethod
    def _network(self, base: Base, outputs: int) -> Network:
        """A new network, to train. The one before it is no longer in use."""

    @abstractmethod
    def _scoring_network(self, fold: int) -> Network:
        """A trained fold, on `_base`. The one before it is no longer in use."""

    def _fit(self, examples: Examples, seed: int, checkpoints: Path) -> np.ndarray:
        paths = [checkpoints / f"fold{fold}.pt" for fold in range(self.settings.folds)]
        work, gpus = partial(self._train_folds, examples, seed), self.settings.processes
        spread(work, list(enumerate(paths)), checkpoints, gpus, singly=True)

        self.tensors["taught"] = ~np.isnan(examples.levels).all(axis=0)
        self.curve = []
        probabilities = np.full_like(examples.levels, np.nan)
        for fold, path in enumerate(paths):
            result = Checkpoint.load(path, mmap=True)  # the weights stay on disk
            probabilities[examples.fold == fold] = result.best_probabilities.numpy()
            self.tensors |= {f"fold{fold}/{k}": w.numpy() for k, w in result.best_weights.items()}
            self.curve += [{"fold": fold} | row for row in result.curve]
        return self._to_scores(probabilities)

    def plots(self) -> dict[str, pd.DataFrame]:
        """A stage's plot has one line, so the folds follow each other along `epochs_run`."""
        curve = pd.DataFrame(self.curve)
        curve.insert(0, "epochs_run", curve.index + 1)
        return {
            "loss": curve.drop(columns="validation"),
            "validation": curve[["epochs_run", "fold", "epoch", "validation"]],
        }

    def _train_folds(
        self, examples: Examples, seed: int, folds: list[tuple[int, Path]]
    ) -> list[Path]:
        to_do = {k: path for k, path in folds if not Checkpoint.load(path, mmap=True).finished}
        if to_do:
            run_as_team(partial(self._train, examples, seed, to_do), self.settings.processes)
        return [path for _, path in folds]

    def _train(self, examples: Examples, seed: int, paths: dict[int, Path], team: Team) -> None:
        base = self._load_base()
        inputs = self._inputs(base, examples.texts, training=True)
        job = Job(self.settings, inputs, examples.levels, team)
        for fold, path in paths.items():
            rng = np.random.default_rng([seed, fold])
            torch.manual_seed(rng.integers(2**31))
            held_out = examples.fold == fold
            network = self._network(base, examples.levels[0].size)
            self._initialise(network.head, examples.levels[~held_out])
            train_fold(job, network, held_out, rng, path)

    @torch.no_grad()
    def _initialise(self, head: torch.nn.Module, levels: np.ndarray) -> None:
        layers = [module for module in head.modules() if isinstance(module, torch.nn.Linear)]
        if self.settings.head_init == "xavier":
            for layer in layers:
                torch.nn.init.xavier_normal_(layer.weight)
                layer.bias.zero_()
        else:
            layers[-1].bias.copy_(base_logits(levels))

    @memory_explained()
    def load_base(self) -> None:
        self._scoring_network(0)

    @cached_property
    def _base(self) -> Base:
        """Loaded once for any number of calls to `score`."""
        return self._load_base()

    def _fold_weights(self, fold: int) -> Weights:
        return {name: torch.from_numpy(w) for name, w in self.tensors_under(f"fold{fold}").items()}

    def probe_languages(self, known: Iterable[str]) -> list[str]:
        return super().probe_languages(known)[:1]

    @property
    def reader(self) -> Reader:
        return token_reader(self.settings.model, self.settings.max_tokens, self.prefix)

    @torch.no_grad()
    @memory_explained()
    def _score(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        self.load_base()
        inputs = self._inputs(self._base, texts, training=False)
        passes = Passes(self.settings.pass_tokens)
        return self._to_scores(
            passes.run(partial(self._mean_of_folds, inputs), inputs.lengths.sum())
        )

    def _mean_of_folds(self, inputs: Inputs, budget: int) -> np.ndarray:
        lengths, folds = inputs.lengths, self.settings.folds
        total = np.zeros((len(lengths), self.tensors["taught"].size), dtype=np.float32)
        batches = scoring_batches(np.arange(len(lengths)), lengths, budget)
        with progress("Scoring", int(lengths.sum()) * folds, "tokens") as bar:
            for start in range(0, len(batches), BATCHES_PER_TURN):
                turn = [
                    (batch, inputs(batch)) for batch in batches[start : start + BATCHES_PER_TURN]
                ]
                for network in map(self._scoring_network, range(folds)):
                    for batch, given in turn:
                        logits = network(given, batch)
                        require_finite(logits, network.compute_dtype)
                        total[batch.rows] += logits.sigmoid().cpu().numpy()
                        after_pass(logits.device)
                        bar.update(batch.tokens)
        return total / folds

    def _to_scores(self, probabilities: np.ndarray) -> np.ndarray:
        """An output that no row taught is noise, so it becomes missing."""
        taught = self.tensors["taught"]
        return from_levels(np.where(taught, probabilities.reshape(-1, *taught.shape), np.nan))
