"""A Django project on loopback, with Django's own login view, sessions and CSRF check."""

import atexit
import functools
import shutil
import tempfile
import threading
from collections import Counter
from wsgiref.simple_server import WSGIRequestHandler

import django
from django.conf import settings
from django.core.cache import cache
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

USER, PASSWORD = "ada", "s3cret &=é"
LOGIN = "/accounts/login/"
PAGES = 12

_FORM = """<!doctype html><title>Intranet</title>
<form action="/search/"><input name="q"></form>
<form method="post">{% csrf_token %}{{ form.as_p }}
<input type="hidden" name="next" value="{{ next }}"><button>Go</button></form>"""

urlpatterns = []


@functools.cache
def _application():
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    templates = {"registration/login.html": _FORM, "registration/password_change_form.html": _FORM}
    settings.configure(
        ALLOWED_HOSTS=["*"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/db"}},
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
        LOGGING_CONFIG=None,
        LOGIN_REDIRECT_URL="/",
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        ROOT_URLCONF=__name__,
        SECRET_KEY="for tests",
        SESSION_ENGINE="django.contrib.sessions.backends.cache",
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "OPTIONS": {"loaders": [("django.template.loaders.locmem.Loader", templates)]},
            }
        ],
    )
    django.setup()
    urlpatterns.extend(_routes())
    call_command("migrate", verbosity=0)
    users = django.contrib.auth.get_user_model().objects
    users.create_user(USER, password=PASSWORD)
    users.create_user("me", password="hunter2")  # as in the guide
    return get_wsgi_application()


def _routes():
    from django.contrib.auth import logout, views
    from django.contrib.auth.decorators import login_required, permission_required

    def home(request):
        links = [f"/page/{n}/" for n in range(PAGES)] + [LOGIN, "/password/", "/logout/"]
        return HttpResponse("<title>Home</title>" + "".join(f'<a href="{a}">.</a>' for a in links))

    def page(request, number):
        return HttpResponse(f"<title>Page {number}</title><p>For {request.user}")

    def drawn(request):
        script = "fetch('/page/1/').then(r => r.text()).then(text => document.body.append(text))"
        return HttpResponse(f"<body><script>{script}</script>")

    def leave(request):
        logout(request)
        return redirect(LOGIN)

    return [
        path("", login_required(home)),
        path("page/<int:number>/", login_required(page)),
        path("staff/<int:number>/", permission_required("auth.add_user")(page)),
        path("drawn/", login_required(drawn)),
        path("password/", views.PasswordChangeView.as_view()),
        path("logout/", leave),
        path("bye/", leave),
        path(LOGIN[1:], views.LoginView.as_view()),
    ]


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class Intranet(ThreadedWSGIServer):
    """Serves until its context ends. A request for a path in `ends_session_at` does that, once."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Quiet)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = Counter()  # by method and path
        self.authorizations = set()
        self.ends_session_at = set()
        self.refuses_logins = False
        self._django = _application()
        self.set_app(self._answer)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def logins(self):
        return self.requests["POST", LOGIN]

    def end_sessions(self):
        cache.clear()

    def write_cookies(self, file):
        """Log in as a browser would, and export its cookies."""
        from django.test import Client

        client = Client()
        assert client.login(username=USER, password=PASSWORD)
        session = client.cookies["sessionid"].value
        file.write_text(f"127.0.0.1\tFALSE\t/\tFALSE\t0\tsessionid\t{session}\n")
        return file

    def _answer(self, environ, start_response):
        self.requests[environ["REQUEST_METHOD"], environ["PATH_INFO"]] += 1
        self.authorizations |= {environ.get("HTTP_AUTHORIZATION")} - {None}
        if environ["PATH_INFO"] in self.ends_session_at:
            self.ends_session_at.discard(environ["PATH_INFO"])
            self.end_sessions()
        if self.refuses_logins:
            environ["REQUEST_METHOD"] = "GET"  # so the form comes again
        return self._django(environ, start_response)
