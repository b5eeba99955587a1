"""Decides which of the user's headers and logins each origin gets."""

from base64 import b64encode

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.origins import split_origin
from frontierbolt.parse.urls import host_of
from frontierbolt.settings.access import AccessSettings, split_header, split_login
from frontierbolt.status.keys import normalise_host


class Credentials:
    """The secret headers for each origin.

    What is given for `http://host` also goes to `https://host`, on the default ports only.
    """

    def __init__(self, settings: AccessSettings) -> None:
        needs_origins = settings.headers or (settings.has_user and not settings.basic_hosts)
        if needs_origins and not settings.origins:
            raise SettingsError(
                "http.custom.headers and http.basicauth.user are sent only to the origins in "
                "frontierbolt.login.origins: set it to a list such as [https://intranet.example]"
            )
        self._has_user = settings.has_user
        is_basic = settings.has_user and not settings.login_url
        self._basic = _basic(f"{settings.user}:{settings.password}") if is_basic else {}
        self._basic_hosts = set(map(normalise_host, settings.basic_hosts))
        self._headers = self._basic | _joined(settings.headers)
        self._everywhere = "*" in settings.origins
        self._origins = {o for url in settings.origins if url != "*" for o in _origins_for(url)}
        self._logins: dict[str, dict[str, str]] = {}
        for url, login in map(split_login, settings.logins):
            own, *secure = _origins_for(url)
            header = _basic(login or "")
            self._logins = dict.fromkeys(secure, header) | self._logins | {own: header}
        if settings.login_url:
            self._check_login_page(_origins_for(settings.login_url)[0])

    def has_user_for(self, origin: str) -> bool:
        """Return whether the origin may get the password of `http.basicauth.user`."""
        return self._has_user and (self._is_listed(origin) or self._is_basic_host(origin))

    def headers_for(self, origin: str) -> dict[str, str]:
        headers = {}
        if self._is_listed(origin):
            headers = self._headers
        elif self._is_basic_host(origin):
            headers = self._basic
        return headers | self._logins.get(origin, {})

    def _is_listed(self, origin: str) -> bool:
        return self._everywhere or origin in self._origins

    def _is_basic_host(self, origin: str) -> bool:
        return origin.startswith("https:") and host_of(origin) in self._basic_hosts

    def _check_login_page(self, origin: str) -> None:
        if not self._has_user:
            raise SettingsError(
                "--login needs --user USER:PASSWORD, which is not saved: give it to every run"
            )
        if not self.has_user_for(origin):
            raise SettingsError(
                f"--login is at {origin}, but the password goes only to the seeds' origins: "
                "list that one with them in frontierbolt.login.origins"
            )


def _origins_for(url: str) -> list[str]:
    """Return the URL's origin, followed by its https form if that gets the same secrets."""
    try:
        origin, _ = split_origin(url.strip())
    except ValueError:
        raise SettingsError(f"{split_login(url)[0]!r} is not an http or https origin") from None
    host = host_of(origin)
    return [origin, f"https://{host}"] if origin == f"http://{host}" else [origin]


def _basic(login: str) -> dict[str, str]:
    user, _, password = login.partition(":")
    token = b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
    return {"Authorization": f"Basic {token}"}


def _joined(lines: tuple[str, ...]) -> dict[str, str]:
    """Return the headers, with the values of a repeated name joined into one."""
    headers: dict[str, str] = {}
    for name, value in map(split_header, lines):
        name = next((known for known in headers if known.lower() == name.lower()), name)
        separator = "; " if name.lower() == "cookie" else ", "
        headers[name] = headers[name] + separator + value if name in headers else value
    return headers
