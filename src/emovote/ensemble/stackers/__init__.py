"""PAI's four stackers, one file each.

A file has a `StackerSettings` class, and `fit(features, labels, track, settings, seed)`, which
returns a function from features to scores. Each imports its library inside `fit`: checking
the parameters stays quick, and torch never shares a process with LightGBM, which can crash
on macOS.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Literal

import numpy as np

StackerName = Literal["network", "xgboost", "lightgbm", "polynomial"]
Predictor = Callable[[np.ndarray], np.ndarray]


def stacker_module(name: str) -> ModuleType:
    return import_module(f"emovote.ensemble.stackers.{name}")
