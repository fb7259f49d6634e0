"""Errors as one clear sentence: a page for a browser, JSON for the API."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string


def _answer(request: HttpRequest, status: int, title: str, detail: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status)
    # Rendered without the request, so that it needs neither a session nor the database.
    page = render_to_string("dashboard/error.html", {"title": title, "detail": detail})
    return HttpResponse(page, status=status)


def _reason(exception: Exception, otherwise: str) -> str:
    return exception.args[0] if exception.args and isinstance(exception.args[0], str) else otherwise


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 400, "That cannot be used", _reason(exception, "The request is malformed."))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 403, "Not allowed", _reason(exception, "Your account may not do that."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 404, "Not found", _reason(exception, "Nothing is at this address."))


def crashed(request: HttpRequest) -> HttpResponse:
    return _answer(request, 500, "Something went wrong", "The server's log has the details.")
