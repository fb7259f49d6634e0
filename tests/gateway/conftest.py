import pytest

from controlplane.gateway.store import Store
from tests.gateway.support import Wire, serving


@pytest.fixture
def app(transactional_db):
    """An application's client of a gateway that knows the tenant `shop`."""
    with serving(Store()) as client:
        client.offer("tenant/shop")
        yield client


@pytest.fixture
def wire(app):
    with Wire(app.url) as running:
        yield running
