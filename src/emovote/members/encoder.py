"""The `encoder` kind: one encoder, its upper layers tuned on all languages and both tracks."""

import copy

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from emovote.members.backbone import Backbone, BackboneSettings, run_layers
from emovote.members.batches import Batch, scoring_batches
from emovote.members.contract import Examples, Member, from_levels
from emovote.members.frozen_cache import FrozenCache, frozen_states
from emovote.members.training import Job, TrainingSettings, train_fold
from emovote.runtime.progress import progress


class EncoderSettings(BackboneSettings, TrainingSettings):
    frozen_layers: NonNegativeInt
    dropout: float = Field(ge=0, lt=1)
    cache_gb: NonNegativeFloat

    def check_resources(self) -> None:
        self.check_backbone(self.frozen_layers)


class TunedLayers(torch.nn.Module):
    """The part that each fold trains: the upper layers, mean pooling and a linear head."""

    def __init__(self, backbone: Backbone, outputs: int, dropout: float) -> None:
        super().__init__()
        self.compute_dtype = backbone.dtype
        self.layers = copy.deepcopy(backbone.upper).requires_grad_(True)
        self.head = torch.nn.Linear(backbone.width, outputs)
        for module in self.layers.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = dropout
        self.to(backbone.device)

    def forward(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        mixed = self.compute_dtype != torch.float32
        with torch.autocast(hidden.device.type, torch.bfloat16, enabled=mixed):
            hidden = run_layers(self.layers, hidden.to(self.compute_dtype), batch)
        logits: torch.Tensor = self.head(batch.mean_pool(hidden))
        return logits


class Encoder(Member[EncoderSettings]):
    settings_type = EncoderSettings

    def _fit(self, examples: Examples, seed: int) -> np.ndarray:
        backbone = Backbone(self.settings, self.settings.frozen_layers)
        self.settings = settings = self.settings.model_copy(update={"model": backbone.pinned})
        cache = FrozenCache(backbone, examples.texts, max_bytes=settings.cache_gb * 1e9)
        targets = examples.levels.reshape(len(examples.texts), -1)
        job = Job(settings, cache, cache.lengths, targets)
        self.tensors["taught"] = ~np.isnan(examples.levels).all(axis=0)

        probabilities = np.full_like(targets, np.nan)
        for fold in range(settings.folds):
            rng = np.random.default_rng([seed, fold])
            torch.manual_seed(rng.integers(2**31))
            held_out = examples.fold == fold
            network = TunedLayers(backbone, targets.shape[1], settings.dropout)
            _start_at_base_rates(network.head, targets[~held_out])
            title = f"Fold {fold + 1} of {settings.folds}"
            probabilities[held_out] = train_fold(job, network, held_out, rng, title)
            for name, tensor in network.state_dict().items():
                self.tensors[f"fold{fold}/{name}"] = tensor.cpu().numpy()
        return self._to_scores(probabilities)

    @torch.no_grad()
    def _score(self, texts: np.ndarray, languages: np.ndarray) -> np.ndarray:
        backbone = Backbone(self.settings, self.settings.frozen_layers)
        outputs = self.tensors["taught"].size
        networks = [TunedLayers(backbone, outputs, 0).eval() for _ in range(self.settings.folds)]
        for fold, network in enumerate(networks):
            state = self.tensors_under(f"fold{fold}")
            network.load_state_dict({name: torch.tensor(array) for name, array in state.items()})

        tokens, lengths = backbone.tokenize(texts)
        probabilities = np.empty((len(texts), outputs), dtype=np.float32)
        with progress("Scoring", int(lengths.sum()), "tokens") as bar:
            for batch in scoring_batches(np.arange(len(texts)), lengths):
                hidden = frozen_states(backbone, tokens, batch)
                by_fold = torch.stack([network(hidden, batch).sigmoid() for network in networks])
                probabilities[batch.rows] = by_fold.mean(dim=0).cpu().numpy()
                bar.update(batch.tokens)
        return self._to_scores(probabilities)

    def _to_scores(self, probabilities: np.ndarray) -> np.ndarray:
        """An output that no row taught is noise, so it becomes missing."""
        taught = self.tensors["taught"]
        return from_levels(np.where(taught, probabilities.reshape(-1, *taught.shape), np.nan))


@torch.no_grad()
def _start_at_base_rates(head: torch.nn.Linear, targets: np.ndarray) -> None:
    """Otherwise the first steps go on learning that most emotions are absent."""
    rate = (np.nansum(targets, axis=0) + 1) / ((~np.isnan(targets)).sum(axis=0) + 2)
    head.bias.copy_(torch.from_numpy(rate).logit())


MEMBER = Encoder
