"""Three fully connected ReLU layers and a linear output, trained on squared error."""

import math

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from emovote.core.params import Settings
from emovote.ensemble.stacking.interface import Arrays

MIN_STEPS_PER_EPOCH = 16  # small data gets smaller batches, or it would barely train


class StackerSettings(Settings):
    width: PositiveInt
    epochs: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    anneal: bool


def fit(
    features: np.ndarray, labels: np.ndarray, track: str, settings: StackerSettings, seed: int
) -> Arrays:
    import torch
    from torch import nn

    torch.set_num_threads(1)  # threads only slow matrices this small
    torch.manual_seed(seed)
    width = settings.width
    network = nn.Sequential(
        *(nn.Linear(features.shape[1], width), nn.ReLU()),
        *(nn.Linear(width, width), nn.ReLU()),
        *(nn.Linear(width, width), nn.ReLU()),
        nn.Linear(width, 1),
    )
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    x, y = torch.tensor((features - mean) / scale), torch.tensor(labels[:, None])
    steps = min(len(x), max(math.ceil(len(x) / settings.batch_size), MIN_STEPS_PER_EPOCH))
    optimizer = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    for epoch in range(settings.epochs):
        if settings.anneal:
            optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - epoch / settings.epochs)
        for rows in torch.randperm(len(x)).tensor_split(steps):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(x[rows]), y[rows]).backward()
            optimizer.step()
    learnt = {name: weight.numpy() for name, weight in network.state_dict().items()}
    return {"mean": mean, "scale": scale, **learnt}


def predict(model: Arrays, features: np.ndarray) -> np.ndarray:
    hidden = (features.astype(np.float64) - model["mean"]) / model["scale"]
    for layer in (0, 2, 4):
        hidden = np.maximum(hidden @ model[f"{layer}.weight"].T + model[f"{layer}.bias"], 0)
    return hidden @ model["6.weight"][0] + model["6.bias"]
