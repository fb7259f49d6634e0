import io
import subprocess
import sys
from types import SimpleNamespace

import pytest
from django.core.cache import cache
from django.test import Client

from controlplane.records.snapshots import import_snapshot
from dashboard.accounts import named
from tests.support.product import ROOT, Product


@pytest.fixture(scope="session")
def snapshot(tmp_path_factory):
    """Real runs, made once. Importing them is far quicker than running them again."""
    home = tmp_path_factory.mktemp("real-runs")
    command = [sys.executable, "-m", "tests.dashboard.real_runs", home / "runs.gz"]
    subprocess.run(command, cwd=ROOT, env=Product(home).env, check=True)
    return (home / "runs.gz").read_bytes()


@pytest.fixture
def runs(db, snapshot):
    names = ("replay", "laxer", "simulation", "experiment", "assessment", "search")
    return SimpleNamespace(**dict(zip(names, import_snapshot(io.BytesIO(snapshot)), strict=True)))


@pytest.fixture
def signed_in(db):
    def client(role):
        one = Client()
        one.force_login(named(role, role))
        return one

    cache.clear()
    return client


@pytest.fixture
def viewer(signed_in):
    return signed_in("viewer")


@pytest.fixture
def operator(signed_in):
    return signed_in("operator")


@pytest.fixture
def administrator(signed_in):
    return signed_in("administrator")
