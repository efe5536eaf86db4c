import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from chat_server import ChatServer
from filelock import FileLock
from helpers import SAMPLE, make_tiny_model, read_params
from hypothesis import settings
from workspaces import make_workspace

import emovote

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Tests see neither the developer's data, keys nor git identity. Only test_sentence_models.py
# reaches the network.
FOREIGN = ("EMOVOTE_", "GIT_", "DVC_", "OPENAI_", "DEEPSEEK_")
for name in [name for name in os.environ if name.startswith(FOREIGN)]:
    del os.environ[name]
# Else each stage compiles its code anew. Users have __pycache__, and DVC must ignore it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ |= {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "NO_PROXY": "127.0.0.1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "OMP_NUM_THREADS": "1",
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}


# Those that run DVC or Dask. Started first, they leave the quick files to even out the workers.
SLOW = (
    *(
        "pipeline",
        "experiments",
        "upgrade",
        "student",
        "prompted",
        "starting",
        "install",
        "predict",
    ),
    *("checkpoints", "cluster", "compare"),
)


def pytest_collection_modifyitems(items):
    order = {f"test_{name}": place for place, name in enumerate(SLOW)}
    items.sort(key=lambda item: order.get(item.path.stem, len(SLOW)))


@pytest.fixture(scope="session", autouse=True)
def empty_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "XDG_CONFIG_HOME", "HF_HOME", "DVC_SITE_CACHE_DIR"):
        os.environ[name] = str(home)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("bert"), "bert", scale=0.03))


@pytest.fixture(scope="session")
def sample_splits():
    from emovote.data.split import SplitSettings, make_splits

    return make_splits(SAMPLE, SplitSettings(folds=5))


@pytest.fixture(scope="session")
def tiny_llm(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("llama"), "llama", scale=0.03))


@pytest.fixture(scope="session")
def train(sample_splits):
    """Each "sun" adds one to joy, and "rain" means fear. Only language x has intensities."""
    rng = np.random.default_rng(0)
    filler = " ".join(sample_splits.train["text"]).split()[:12]
    suns, rains = rng.choice(4, 240, p=[0.55, 0.15, 0.15, 0.15]), rng.choice(2, 240)
    texts = [
        " ".join([*rng.choice(filler, rng.integers(3, 6)), *["sun"] * sun, *["rain"] * 2 * rain])
        for sun, rain in zip(suns, rains, strict=True)
    ]
    graded = np.arange(240) < 120
    return pd.DataFrame(
        {
            "text": texts,
            "language": np.where(graded, "x", "y"),
            "track": np.where(graded, "ab", "a"),
            "fold": np.arange(240) % 3,
            "pool": np.arange(240) % 6 > 3,
            "presence_fear": rains * 1.0,
            "presence_joy": (suns > 0) * 1.0,
            "intensity_fear": np.where(graded, rains, np.nan),
            "intensity_joy": np.where(graded, suns, np.nan),
        }
    )


@pytest.fixture
def make(tiny_model, tiny_llm):
    """A member of any kind for `train`: a catalogue entry, on a tiny model."""
    from emovote.members.contract.member import member_type

    models = read_params()["models"]
    tiny = {"model": tiny_model, "precision": "float32", "languages": "all"}
    tuning = {"epochs": 4, "batch_size": 12, "batch_unit": "texts", "learning_rate": 1e-3}
    layers = tiny | tuning | {"frozen_layers": 1, "head_learning_rate": 5e-3, "patience": 2}
    adapters = (
        tiny
        | tuning
        | {"model": tiny_llm, "head_learning_rate": 0.03, "epochs": 6, "learning_rate": 0.01}
    )
    gated = {"head": "gated", "loss": "zlpr", "head_init": "xavier", "dropout": 0}
    defaults = {
        "lexical": models["lexical"]["ngrams"],
        "embedding": models["embedding"]["minilm_frozen"] | tiny | {"layer": 2},
        "encoder": models["encoder"]["minilm_tuned"] | layers,
        "bert": models["bert"]["bert_tuned"] | layers | gated | {"epochs": 10, "patience": 10},
        "llm": models["llm"]["smollm"] | adapters,
    }

    def make(kind, **changes):
        member = member_type(kind)
        settings = member.settings_type(**defaults[kind] | {"folds": 3} | changes)
        return member(settings, ["fear", "joy"])

    return make


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The sample, run through with one member and one stacker. A module may define its own."""
    base = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # the first worker to ask makes it for all
        base = base.parent
    with FileLock(base / "finished.lock"):
        if not (base / "finished").exists():
            small = {"run.stackers": ["polynomial"], "profiles.lexical.stackers": []}
            draft = make_workspace(tmp_path_factory.mktemp("draft") / "finished", small)
            draft.rename(base / "finished")
    return base / "finished"


@pytest.fixture
def workspace(finished, tmp_path):
    """A copy of the `finished` workspace, to change."""
    return shutil.copytree(finished, tmp_path / "workspace")


@pytest.fixture(scope="module")
def model(finished):
    """A module may define its own."""
    return emovote.load(finished / "model")


@pytest.fixture(scope="module")
def address(model):
    """Of `emovote serve`'s server, for that model."""
    from model_server import serving

    from emovote.serving.served import Served

    with serving(Served(model)) as running:
        yield running


@pytest.fixture
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("EMOVOTE_DEVICE", "cpu")
