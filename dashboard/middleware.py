"""What applies to every request: probes, and that no answer is cached."""

from collections.abc import Callable

from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.cache import add_never_cache_headers

Handler = Callable[[HttpRequest], HttpResponse]


def probes(handle: Handler) -> Handler:
    """First in line, because a kubelet asks by the pod's address and without TLS."""

    def answer(request: HttpRequest) -> HttpResponse:
        if request.path not in ("/healthz", "/readyz"):
            return handle(request)
        if request.path == "/readyz":
            try:
                connection.cursor().execute("SELECT 1 FROM controlplane_run LIMIT 1")
            except DatabaseError:
                return JsonResponse({"status": "the database cannot be reached"}, status=503)
        return JsonResponse({"status": "ok"})

    return answer


def never_cached(handle: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponse:
        response = handle(request)
        add_never_cache_headers(response)
        return response

    return answer
