import os
from pathlib import Path

import pytest

from support import Project, unavailable

# The tests run side by side, and OpenMP's threads spin while they wait for a busy core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest_plugins = ["pytester"]
SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, models and expected scores, which is not part of the project."""
    if not SHARED.is_dir():
        unavailable("needs the real data and models in ../shared")
    return SHARED


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "my project")
