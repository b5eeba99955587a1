"""Which answers are taken for a login form in a page's way."""

import pytest

from frontierbolt.fetch.login.walls import Walls, next_url
from frontierbolt.fetch.transport import Response
from frontierbolt.settings.access import AccessSettings

SITE = "https://a.test"
FORM = "<form method=post><input name=u><input type=password name=p><button>Log in</button></form>"
ARTICLE = "<title>Tea</title><h1>Tea</h1><p>Steep it for two minutes."
LOGIN = f"<title>Sign in</title><nav><a href=/>Home</a></nav>{FORM}<p>Staff only."


def html(markup, status=200):
    return None if markup is None else Response(status, [], markup.encode())


def walls(config=()):
    return Walls(AccessSettings.read(dict(config)))


def is_wall(paths, markup, config=()):
    chain = [path if "//" in path[:8] else SITE + path for path in paths.split()]
    if len(chain) == 1:
        return bool(walls(config).in_place(chain[0], html(markup)))
    return bool(walls(config).after_redirects(chain, html(markup)))


@pytest.mark.parametrize(
    ("paths", "markup"),
    [
        ("/a", LOGIN),
        ("/a", FORM),
        ("/a", f"<title>Tea</title><h1>Intranet</h1>{FORM}<a href=/help>Help</a>"),
        ("/a", f"<title>Tea</title><p>Your session has expired.{FORM}"),
        ("/a", f"<body class='sidebar'><h1>Anmelden</h1><p>Nur für Mitglieder.{FORM}"),
        ("/a", "<form action=https://b.test/><input type=hidden name=SAMLRequest></form>"),
        ("/a", f"<title>Log in</title><div class=modal>{FORM}</div>"),
        ("/blog/login-tips", LOGIN),
        ("/a /gate", LOGIN),
        ("/a.pdf /gate?next=/a.pdf", LOGIN),
        ("/a.pdf /login/a.pdf", LOGIN),
        ("/a /accounts/login/", ARTICLE + FORM),
        ("/a /?next=/a", f"<aside>{FORM}</aside>{ARTICLE}"),
        ("/a https://b.test/start https://b.test/gate", f"<p>Welcome to Example.{FORM}"),
        ("/a https://b.test/authorize?client_id=1", "<form><input type=email name=e></form>"),
        ("/a /login", "<div id=root></div><script src=app.js></script>"),
        ("/a https://sso.b.test/", None),
        ("/a https://b.test/x?ReturnUrl=%2Fa", None),
        ("/docs/login /login?next=/docs/login", LOGIN),
        ("/admin/auth/user/ /admin/login/", LOGIN),
    ],
)
def test_a_wall(paths, markup):
    assert is_wall(paths, markup)


@pytest.mark.parametrize(
    ("paths", "markup"),
    [
        ("/a", f"{ARTICLE}<a href=/login>Log in</a>"),
        ("/a", f"<header>{FORM}</header><title>How to log in</title><p>Ask us."),
        ("/a", f"<div class='left sidebar'>{FORM}</div>"),
        ("/a", f"<div><h3>Log in</h3>{FORM}</div>{ARTICLE}"),
        ("/a", f"<title>How to log in</title>{FORM}<p>{'word ' * 500}"),
        ("/a", f"<title>Log in</title><script>'{FORM}'</script><pre>&lt;input type=password>"),
        ("/a", "<form><input type=password name=old><input type=password name=new></form>"),
        ("/a", "<form><input name=new_email><input type=password name=p></form>"),
        ("/accounts/login/?next=/a", LOGIN),
        ("/wp-login.php", LOGIN),
        ("/users/sign_in", LOGIN),
        ("/index.php?title=Special:UserLogin&returnto=A", LOGIN),
        ("/account/password/", FORM),
        ("/login /login/", LOGIN),
        ("/signin https://b.test/authorize?client_id=1", LOGIN),
        ("/logout /login", LOGIN),
        ("/old /new", f"<div>{FORM}</div>{ARTICLE}"),
        ("/old /docs/login", ARTICLE),
        ("/old /new?next=/old", ARTICLE),
        ("/old https://b.test/author/ada", None),
    ],
)
def test_no_wall(paths, markup):
    assert not is_wall(paths, markup)


def test_settings_correct_the_guess():
    assert not is_wall("/a /gate", LOGIN, {"frontierbolt.login.ignore": "/gate"})
    assert is_wall("/a /gate", ARTICLE, {"frontierbolt.login.forms": "/gate"})
    assert not is_wall("/gate", LOGIN, {"frontierbolt.login.forms": "/gate"})
    assert not is_wall("/gate?a=1", LOGIN, {"frontierbolt.login.url": f"{SITE}/gate"})
    assert is_wall("/", LOGIN, {"frontierbolt.login.url": SITE})


@pytest.mark.parametrize(
    ("markup", "target"),
    [
        ("<meta http-equiv=Refresh content='0; url=/login'>", f"{SITE}/login"),
        ("<meta http-equiv=refresh content='60; url=/login'>", None),
        ("<noscript><meta http-equiv=refresh content='0; url=/plain'></noscript>", None),
    ],
)
def test_an_immediate_refresh_is_a_redirect(markup, target):
    assert next_url(f"{SITE}/a", html(markup)) == target
