from contextlib import ExitStack

import pytest

from tests.cluster.rig import Rig, grant_writes, install_identities


@pytest.fixture(scope="session")
def identities(lab):
    install_identities(lab.cluster)


@pytest.fixture
def shop(identities, namespace):
    """A namespace that has granted the actuator its role."""
    grant_writes(namespace)
    return namespace


@pytest.fixture
def start(shop):
    """Starts a Rig, which stops with the test."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Rig(shop, **options))
