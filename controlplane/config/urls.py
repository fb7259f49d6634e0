from django.urls import path

from dashboard.views import login

urlpatterns = [path("login/<str:secret>/", login.by_link)]
