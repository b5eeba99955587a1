"""A crawl's secrets: which origins get them, and which of them a later run must be given again.

The folder keeps no secret. It keeps their names, so that a run without them is refused and does
not turn the queue into 401 errors.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.certificates import read_certificates
from frontierbolt.fetch.cookie_file import read_cookie_file
from frontierbolt.fetch.credentials import Credentials
from frontierbolt.fetch.origins import split_origin
from frontierbolt.seeds import Rejected, Seed
from frontierbolt.settings.access import AccessSettings, split_header
from frontierbolt.settings.secret_sources import SECRETS_VARIABLE
from frontierbolt.settings.secrets import secret_keys, without_secrets

_ORIGINS = "frontierbolt.login.origins"
_LOGINS = "frontierbolt.login.credentials"
_ORIGIN_KEYS = {"http.custom.headers", "http.basicauth.user", "http.basicauth.password", _LOGINS}
_PROXY_KEYS = {"http.proxy", "http.proxy.pass"}

# What an origin needs is a list of header names and these two marks.
_USER = "(user)"
_OWN_LOGIN = "(own login)"

_MAX_VARIABLE_BYTES = 120_000  # Linux allows 128 KiB
_MISSING_SHOWN = 5


class CrawlAccess:
    """The secrets of one run.

    `chosen` is all of the user's settings, and `given` is those given to this run. `needed` is
    what the `to_save` of the last run returned.
    """

    def __init__(
        self, chosen: Mapping[str, Any], given: Mapping[str, Any], needed: Mapping[str, Any]
    ) -> None:
        self._chosen = chosen
        self._given = given
        self._settings = settings = AccessSettings.read(chosen)
        self._needed_by_origin: dict[str, list[str]] = needed.get("origins", {})
        self._needed_keys: list[str] = needed.get("settings", [])
        self._seed_origins: dict[str, None] = {}
        self._seed_logins: dict[str, str] = {}
        self._shared = [split_header(header)[0] for header in settings.headers]
        self._shared += [_USER] if settings.has_user else []

    @property
    def depends_on_seeds(self) -> bool:
        """Whether `check` needs `watch` to have seen every seed."""
        return bool(self._shared or self._needed_by_origin)

    def watch(self, entries: Iterable[Seed | Rejected]) -> Iterator[Seed | Rejected]:
        """Yield the seeds without their logins, and remember those and the origins."""
        for entry in entries:
            if isinstance(entry, Seed) and entry.due is None and (self._shared or entry.login):
                origin, _ = split_origin(entry.url)
                self._seed_origins[origin] = None
                if entry.login and self._seed_logins.setdefault(origin, entry.login) != entry.login:
                    entry = Rejected(entry.where, entry.url, "its origin has another login already")
                else:
                    entry = entry._replace(login="")
            yield entry

    def settings(self) -> dict[str, Any]:
        """Return the settings that send the secrets to the seeds' origins."""
        settings: dict[str, Any] = {}
        if self._seed_logins:
            settings[_LOGINS] = [*self._settings.logins, *self._seed_logins.values()]
        if self._shared and not self._given.get(_ORIGINS) and not self._settings.basic_hosts:
            # New seeds replace the saved origins, since these may be another site's secrets.
            only_origin = list(self._needed_by_origin) if len(self._needed_by_origin) == 1 else []
            settings[_ORIGINS] = list(self._seed_origins or self._settings.origins or only_origin)
        return settings

    def check(self, notice: Callable[[str], None] = lambda note: None) -> None:
        """Raise `SettingsError` if a file is unusable, or a secret of an earlier run is missing."""
        if self.settings().get(_ORIGINS) == []:
            raise SettingsError(
                "--user and --header go only to the seeds' origins: give the seed URLs again, "
                "or write each login into its URL, as in https://USER:PASSWORD@host/"
            )
        if self._settings.cookie_file:
            read_cookie_file(self._settings.cookie_file, notice)
        if self._settings.ca_file:
            read_certificates(self._settings.ca_file)
        if missing := [*self._missing_for_origins(), *self._missing_settings()]:
            more = len(missing) - _MISSING_SHOWN
            lines = missing[:_MISSING_SHOWN] + ([f"and {more:,} more"] if more > 0 else [])
            raise SettingsError(
                "\n  ".join(["this crawl uses secrets, which are not saved. Give again:", *lines])
                + '\nTo go on without them, delete "secrets" from crawl.json.'
            )

    def to_save(self) -> dict[str, Any]:
        """Return the names of the secrets that later runs need."""
        settings = AccessSettings.read({**self._chosen, **self.settings()})
        origins = {_origin(url): self._shared for url in settings.origins if self._shared}
        for host in settings.basic_hosts if settings.has_user else ():
            origins.setdefault(_origin(f"https://{host}"), [_USER])
        for origin in _login_origins(settings):
            origins[origin] = [*(n for n in origins.get(origin, ()) if n != _USER), _OWN_LOGIN]
        keys = [key for key in secret_keys(self._chosen) if key not in _ORIGIN_KEYS]
        needed = {"origins": self._needed_by_origin | origins, "settings": keys}
        return {kind: names for kind, names in needed.items() if names}

    def _missing_for_origins(self) -> Iterator[str]:
        settings = AccessSettings.read({**self._chosen, **self.settings()})
        credentials, own_logins = Credentials(settings), _login_origins(settings)
        for origin, names in self._needed_by_origin.items():
            sent = {name.lower() for name in credentials.headers_for(origin)}
            where = f"for {origin}"
            if self._seed_origins and origin not in self._seed_origins:
                where += ", with a seed there or with no seeds"
            for name in names:
                if name == _OWN_LOGIN and len(self._needed_by_origin) > 1:
                    if origin not in own_logins:
                        yield f"the seed {origin.replace('://', '://USER:PASSWORD@')}/"
                elif name in (_USER, _OWN_LOGIN):
                    if "authorization" not in sent and not credentials.has_user_for(origin):
                        yield f"--user USER:PASSWORD {where}"
                elif name.lower() not in sent:
                    yield f"--header '{name}: VALUE' {where}"

    def _missing_settings(self) -> Iterator[str]:
        for key in self._needed_keys:
            if key in _PROXY_KEYS and not _PROXY_KEYS & self._given.keys():
                proxy = self._settings.proxy.url if self._settings.proxy else "http://HOST:PORT"
                yield f"--proxy {proxy.replace('://', '://USER:PASSWORD@')}"
            elif key not in _PROXY_KEYS and key not in self._given:
                yield f"--set {key}=VALUE"


def split_secrets(conf: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the config for Storm, which writes it to files, and an environment for the rest."""
    secrets = json.dumps({key: conf[key] for key in secret_keys(conf)}, default=str)
    if len(secrets) > _MAX_VARIABLE_BYTES:
        raise SettingsError(f"the secrets exceed {_MAX_VARIABLE_BYTES:,} bytes: split the crawl")
    variables = {name: str(v) for name, v in (conf.get("topology.environment") or {}).items()}
    return without_secrets(conf), variables | {SECRETS_VARIABLE: secrets}


def _login_origins(settings: AccessSettings) -> set[str]:
    return set(map(_origin, settings.logins))


def _origin(url: str) -> str:
    return url if url == "*" else split_origin(url.strip())[0]
