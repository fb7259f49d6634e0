import time
from contextlib import ExitStack

import pytest

from tests.cluster.rig import Rig, grant_writes, install_identities
from tests.support.prometheus import running_prometheus, samples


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


@pytest.fixture
def with_prometheus(shop, start, tmp_path):
    """Plants (name, labels, values), `step` seconds apart, and starts a rig `past` seconds in."""
    with ExitStack() as stack:

        def begin(*series, step=15, past=0, **options):
            first = int(time.time()) // 60 * 60 + 600 - past
            history = [
                samples(name, {"namespace": shop.name, **labels}, *_present(first, step, values))
                for name, labels, values in series
            ]
            url = stack.enter_context(running_prometheus(tmp_path, history))
            return start(prometheus=url, start=first + past, **options)

        yield begin


def _present(first, step, values):
    return zip(
        *((first + step * i, value) for i, value in enumerate(values) if value is not None), strict=True
    )
