from contextlib import ExitStack

import pytest

from tests.support.product import product_on

STORY = "SELECT seq, code, reason FROM controlplane_decision ORDER BY seq"


@pytest.fixture(params=["sqlite", "postgresql"])
def new_product(request, tmp_path):
    with ExitStack() as servers:
        yield lambda name: servers.enter_context(product_on(request.param, tmp_path / name))


def test_a_backup_restores_whole_into_an_empty_database_with_writes_paused(new_product, tmp_path):
    first, second, file = new_product("first"), new_product("second"), tmp_path / "records.backup"
    first.run("simulate", "crash-loop")
    first.run("backup", file)
    assert file.stat().st_mode & 0o077 == 0
    assert "exists already" in first.refusal("backup", file)
    assert "has records" in first.refusal("restore", file)

    (tmp_path / "cut").write_bytes(file.read_bytes()[:-20_000])
    second.refusal("restore", tmp_path / "cut")
    second.run("restore", file)
    assert second.query(STORY) == first.query(STORY) != []
    assert "allowed again" in second.run("resume").stdout
