import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.test import Client
from django.urls import URLResolver, get_resolver
from rest_framework.authtoken.models import Token

from controlplane.models import Pause, Run
from dashboard import accounts
from dashboard.views.login import TRIES_AN_ACCOUNT
from tests.dashboard import records

pytestmark = pytest.mark.django_db
CONTROL = {"kind": "control", "options": {"kubeconfig": "absent.yaml", "apply": True}}


def every_path(patterns=None, prefix=""):
    """One address for each route, so that a new route is covered without a new test."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + re.sub(r"\(\?P<\w+>[^)]*\)|<[\w:]+>", "1", str(pattern.pattern)).strip("^$")
        if isinstance(pattern, URLResolver):
            yield from every_path(pattern.url_patterns, path)
        else:
            yield f"/{path}"


def test_anonymous_callers_get_nothing_but_the_login_page_and_probes(client):
    paths = [path for path in every_path() if path != "/login/"]
    assert len(paths) > 100
    for path in paths:
        for answer in (client.get(path), client.post(path)):
            to_login = answer.status_code == 302 and "/login/" in answer["Location"]
            assert to_login or answer.status_code in (401, 405), path
    for path in ("/login/", "/healthz", "/readyz", "/static/dashboard/theme.css"):
        assert client.get(path).status_code == 200


def test_a_page_is_never_cached_and_may_reach_no_other_origin(client):
    headers = client.get("/login/").headers
    assert "no-store" in headers["Cache-Control"]
    rules = headers["Content-Security-Policy"].split("; ")
    assert {"default-src 'self'", "form-action 'self'", "frame-ancestors 'none'"} <= set(rules)
    assert not any(rule.startswith("script-src") for rule in rules)


def test_a_viewer_can_change_nothing(viewer):
    records.unknown_write(records.live_run(id=1))
    for path in every_path():
        if path not in ("/login/", "/logout/"):
            answer = viewer.post(path, {"note": "n"}, follow=True)
            assert answer.status_code in (403, 405), path
    assert viewer.get("/admin/", follow=True).status_code == 403
    assert not Pause.objects.exists() and not Run.objects.get().cancel_requested


@pytest.mark.parametrize(
    "run",
    [CONTROL, {"kind": "replay", "options": {"prometheus": "http://127.0.0.1:9", "query": "up"}}],
    ids=["cluster", "address"],
)
def test_only_an_administrator_names_a_cluster_or_an_address(operator, administrator, run):
    assert operator.post("/api/v1/runs/", run, "application/json").status_code == 403
    for path in (f"/runs/new/{run['kind']}/", f"/admin/controlplane/run/add/?kind={run['kind']}"):
        assert "Only an administrator" in operator.post(path, run["options"]).text
    assert not Run.objects.exists()

    pk = administrator.post("/api/v1/runs/", run, "application/json").json()["id"]
    assert operator.post(f"/api/v1/runs/{pk}/repeat/").status_code == 403
    assert operator.post(f"/runs/{pk}/repeat/").status_code == 403
    operator.post("/admin/controlplane/run/", {"action": "repeat", "_selected_action": pk})
    assert Run.objects.count() == 1


def test_an_operator_cannot_raise_a_role(operator):
    pk = User.objects.get().pk
    assert operator.post(f"/admin/auth/user/{pk}/change/", {"is_superuser": "on"}).status_code == 403


def test_records_are_read_only_even_for_an_administrator(administrator):
    entry = records.unknown_write(records.live_run())
    admin = f"/admin/controlplane/journalentry/{entry.pk}"
    assert administrator.get(f"{admin}/change/").status_code == 200
    for action in ("change", "delete"):
        assert administrator.post(f"{admin}/{action}/", {"post": "yes"}).status_code == 403
    assert administrator.delete(f"/api/v1/journal/{entry.pk}/").status_code == 405


def test_another_site_cannot_act_with_a_session():
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(accounts.first_account())
    for path in ("/writes/pause/", "/api/v1/pauses/"):
        assert browser.post(path, headers={"Origin": "http://localhost:1"}).status_code == 403
    assert browser.get("/", headers={"Host": "rebound.example"}).status_code == 400
    assert not Pause.objects.exists()


def test_a_login_link_works_once(client):
    link = accounts.login_path(accounts.first_account())
    assert client.get(link)["Location"] == "/comparison/"
    assert client.get("/").status_code == 200
    latecomer = Client()
    assert "has been used" in latecomer.get(link, follow=True).text
    assert latecomer.get("/").status_code == 302


def test_a_login_link_expires(client, monkeypatch):
    monkeypatch.setattr(accounts, "LINK_LIFETIME", timedelta(seconds=-1))
    assert client.get(accounts.login_path(accounts.first_account()))["Location"] == "/login/"


def test_the_first_account_has_no_password_and_promotes_nobody():
    accounts.named("admin", "viewer")
    first = accounts.first_account()
    assert (first.username, first.is_superuser, first.has_usable_password()) == ("admin2", True, False)
    assert accounts.first_account() == first


def test_guessing_is_limited_even_when_the_last_guess_is_right(client):
    cache.clear()
    User.objects.create_user("kim", password="right horse")
    right = {"username": "kim", "password": "right horse"}
    for _ in range(TRIES_AN_ACCOUNT + 1):
        assert Client().post("/login/", right).status_code == 302
    for _ in range(TRIES_AN_ACCOUNT):
        assert client.post("/login/", right | {"password": "wrong"}).status_code == 200
    assert client.post("/login/", right | {"username": " kim "}).status_code == 429
    client.post("/admin/login/", right)
    assert client.get("/").status_code == 302


def test_no_page_shows_a_token(administrator):
    key = Token.objects.create(user=User.objects.get()).key
    for path in every_path():
        assert key not in administrator.get(path).content.decode(errors="ignore"), path
