import pytest

from controlplane.adapters.traces import read_trace
from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as a user's file."""
    path = tmp_path_factory.mktemp("files") / "load [copy].csv"

    def read(content, **hints):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(path, TraceHints(**hints))

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(content, **hints):
        with pytest.raises(InputError) as caught:
            read(content, **hints)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal
