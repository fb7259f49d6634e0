import pytest
from hypothesis import HealthCheck, settings

from tests.support.product import ROOT, Product

pytest_plugins = ["tests.lab.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Outside data, which lies beside the checkout on some machines only."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the outside data is not here")
    return folder


@pytest.fixture
def product(tmp_path):
    return Product(tmp_path / "home")
