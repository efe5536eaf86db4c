import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import SAMPLE, make_tiny_model
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Tests reach no network, and see neither the developer's data nor their git identity.
for name in [name for name in os.environ if name.startswith(("EMOVOTE_", "GIT_", "DVC_"))]:
    del os.environ[name]
os.environ |= {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_PROXY": "127.0.0.1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "OMP_NUM_THREADS": "1",
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}


@pytest.fixture(scope="session", autouse=True)
def empty_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "XDG_CONFIG_HOME", "HF_HOME", "DVC_SITE_CACHE_DIR"):
        os.environ[name] = str(home)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("bert"), "bert"))


@pytest.fixture(scope="session")
def sample_splits():
    from emovote.data.split import SplitSettings, make_splits

    return make_splits(SAMPLE, SplitSettings(folds=5), seed=0)


@pytest.fixture
def workspace(finished, tmp_path):
    """A copy of the test module's `finished` workspace."""
    return shutil.copytree(finished, tmp_path / "workspace")
