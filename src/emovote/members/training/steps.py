"""One training step's gradients, added up over its passes and processes."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from emovote.core.devices import after_pass, require_finite
from emovote.members.backbones.batches import Batch
from emovote.members.backbones.passes import Passes
from emovote.members.training import objectives
from emovote.members.training.network import Inputs, Network
from emovote.members.training.optimizer import TrainingSettings
from emovote.members.training.parallel import Team

DIVERGED = "training diverged. Lower this member's learning rates."
FLOAT16_SCALE = 2.0**16  # of the loss, or small gradients would round to 0


@dataclass(frozen=True)
class Job:
    """What is the same in every fold."""

    settings: TrainingSettings
    inputs: Inputs
    targets: np.ndarray  # (texts, emotions, levels); NaN cells teach nothing
    team: Team


class Steps:
    """In float16, a step whose gradients overflow is taken again at half the scale.

    torch's GradScaler would skip that step, which AdaLoRA's schedule does not allow for. The scale
    starts anew with each epoch, so a checkpoint need not hold it.
    """

    def __init__(self, job: Job, network: Network) -> None:
        self.job, self.network = job, network
        self.weights = list(network.trainable().values())
        self.passes = Passes(job.settings.pass_tokens, not network.has_dropout, network.save_memory)
        self.start_epoch()

    def start_epoch(self) -> None:
        self.scale = FLOAT16_SCALE if self.network.compute_dtype == torch.float16 else 1.0

    def set_gradients(self, batch: Batch) -> float:
        """Returns the step's loss."""
        while True:
            share = math.ceil(batch.tokens / self.job.team.size)
            total = self.passes.run(partial(self._add_up_passes, batch), share)
            gradients = [self._gradient(weight) for weight in self.weights]
            self.job.team.add_up([total, *gradients])  # so all processes agree on an overflow
            if self.scale == 1:
                break
            if torch.nn.utils.get_total_norm(gradients).isfinite():
                torch._foreach_div_(gradients, self.scale)
                break
            self.scale /= 2
        if (penalty := self.network.penalty()) is not None:
            penalty.backward()
        most = self.job.settings.max_gradient_norm or math.inf
        norm = torch.nn.utils.clip_grad_norm_(self.weights, most)
        require_finite(norm, self.network.compute_dtype, DIVERGED)
        return float(total)

    def _add_up_passes(self, batch: Batch, budget: int) -> torch.Tensor:
        job, device = self.job, self.weights[0].device
        for weight in self.weights:  # an earlier try may have left some
            weight.grad = None
        cells = max(int((~np.isnan(job.targets[batch.rows])).sum()), 1)
        total = self.weights[0].new_zeros(1)
        for part in batch.share(job.team.rank, job.team.size, job.inputs.lengths, budget):
            targets = torch.from_numpy(job.targets[part.rows]).to(device)
            logits = self.network(job.inputs(part), part).view_as(targets)
            loss = objectives.LOSSES[job.settings.loss](logits, targets) / cells
            (loss * self.scale).backward()
            total += loss.detach()
            after_pass(device)
        return total

    @staticmethod
    def _gradient(weight: torch.Tensor) -> torch.Tensor:
        if weight.grad is None:  # this process had no rows
            weight.grad = torch.zeros_like(weight)
        return weight.grad
