from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import sonarlab as sl

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """Give the folder of real data, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data are not here")
    return folder


@pytest.fixture(scope="session")
def real(shared):
    return shared / "echosounder"


@pytest.fixture(scope="session")
def transects():
    return sl.simulate.samples() / "transects"


@pytest.fixture(scope="session")
def scene():
    return sl.simulate.scene(pings=400, transects=2, seed=3)
