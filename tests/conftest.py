import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, models and expected scores, which is not part of the project."""
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("WASHBOARD_REQUIRE_ALL") else pytest.skip
        stop("needs the real data and models in ../shared")
    return SHARED
