"""PAI's four stackers, one file each.

A file has a `StackerSettings` class, `fit(features, labels, track, settings, seed)`, which returns
a model as plain arrays, and `predict(model, features)`, which needs only numpy. Each imports its
library inside `fit`: checking the parameters and loading a model stay quick, and torch never
shares a process with LightGBM, which can crash on macOS.
"""

from importlib import import_module
from types import ModuleType
from typing import Literal

import numpy as np

StackerName = Literal["network", "xgboost", "lightgbm", "polynomial"]
Arrays = dict[str, np.ndarray]


def stacker_module(name: str) -> ModuleType:
    return import_module(f"emovote.ensemble.stackers.{name}")
