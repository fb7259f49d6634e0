"""Accounts and what they may do. Viewers read, operators (staff) act, administrators (superusers) do all."""

import re
from datetime import timedelta
from itertools import chain, count

from django.contrib.auth.models import AnonymousUser, User
from django.core import signing
from django.utils import timezone

from controlplane.contracts.errors import InputError

LINK_LIFETIME = timedelta(hours=1)
VIEWERS_ONLY_READ = "Viewers only read. This needs an operator."
_SALT = "dashboard.login-link"


def first_account() -> User:
    """The oldest administrator. A database without one gets one, which has no password to guess."""
    administrator = User.objects.filter(is_superuser=True, is_active=True).order_by("id").first()
    if administrator:
        return administrator
    taken = set(User.objects.exclude(is_superuser=True, is_active=True).values_list("username", flat=True))
    names = chain(["admin"], (f"admin{number}" for number in count(2)))
    return named(next(name for name in names if name not in taken), "administrator")


def named(name: str, role: str | None = None) -> User:
    """With a role, a missing account is made. An existing one is never promoted or woken."""
    if role:
        if not re.fullmatch(r"[\w.@+-]{1,150}", name):
            raise InputError(f"an account's name has up to 150 letters, digits and @.+-_, unlike {name!r}")
        fields = {"is_staff": role != "viewer", "is_superuser": role == "administrator", "password": "!"}
        User.objects.get_or_create(username=name, defaults=fields)
    user = User.objects.filter(username=name, is_active=True).first()
    if user is None:
        raise InputError(f"there is no active account called {name!r}; --role makes a new one")
    if role and role_of(user) != role:
        raise InputError(f"{name!r} exists with the role {role_of(user)}; change that in the admin")
    return user


def may_act(user: User | AnonymousUser) -> bool:
    return user.is_staff or user.is_superuser


def role_of(user: User) -> str:
    return "administrator" if user.is_superuser else "operator" if user.is_staff else "viewer"


def login_path(user: User) -> str:
    """It names the account's last login, so that any later login spends it."""
    user.refresh_from_db(fields=["last_login"])
    last_login = user.last_login and user.last_login.isoformat()
    return f"/login/{signing.dumps([user.pk, last_login], salt=_SALT)}/"


def redeem(secret: str) -> User | None:
    try:
        pk, last_login = signing.loads(secret, salt=_SALT, max_age=LINK_LIFETIME)
    except signing.BadSignature:
        return None
    unspent = User.objects.filter(pk=pk, is_active=True, last_login=last_login)
    return User.objects.get(pk=pk) if unspent.update(last_login=timezone.now()) else None
