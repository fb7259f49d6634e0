"""Signing in, by password or by the one-time link that `serve` prints."""

import hashlib
from typing import Any

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from dashboard.accounts import redeem

WINDOW = 15 * 60
TRIES_AN_ACCOUNT, TRIES_AN_ADDRESS = 10, 100


@login_not_required
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := redeem(secret):
        login(request, user)
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used, or has expired.")
        return redirect("/login/")
    return redirect("/comparison/")


class ByPassword(LoginView):
    template_name = "dashboard/login.html"

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        name = self.get_form().fields["username"].to_python(request.POST.get("username", ""))
        tries = {
            f"login:account:{hashlib.sha256(str(name).encode()).hexdigest()}": TRIES_AN_ACCOUNT,
            f"login:address:{request.META.get('REMOTE_ADDR')}": TRIES_AN_ADDRESS,
        }
        # Counted before the password is checked, so that parallel guesses are limited too.
        for key in tries:
            cache.add(key, 0, WINDOW)
        if any([cache.incr(key) > most for key, most in tries.items()]):  # noqa: C419
            messages.error(request, "Too many failed attempts. Try again in 15 minutes.")
            context = self.get_context_data(form=self.get_form_class()(request))
            return self.render_to_response(context, status=429, headers={"Retry-After": str(WINDOW)})
        response = super().post(request, *args, **kwargs)
        if response.status_code == 302:
            for key in tries:
                cache.decr(key)
        return response
