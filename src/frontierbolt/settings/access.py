"""The settings for getting into a site: logins, cookies, a proxy and certificates."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from frontierbolt.errors import SettingsError
from frontierbolt.patterns import check_patterns
from frontierbolt.settings.definition import Group, setting

HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_LOGOUT_LINKS = r"(?i)(/|\b(action|do)=|:user)(log[-_]?(out|off)|sign[-_]?out)(\.\w+)?/?($|[?&;])"

_PROXY_PORTS = {"http": 80, "https": 443} | dict.fromkeys(
    ["socks4", "socks4a", "socks5", "socks5h"], 1080
)


def split_header(text: str) -> tuple[str, str]:
    """Return the name and value of `Name: value`, or of StormCrawler's `Name=value`."""
    match = re.fullmatch(rf"({HEADER_NAME.pattern})\s*[:=]\s*(.*)", text.strip())
    if not match or not match[2].isprintable():
        raise ValueError("headers of one line each, written as `Name: value`")
    return match[1], match[2]


def split_login(url: str) -> tuple[str, str | None]:
    """Return a URL without its `user:password@`, and that login unescaped, if it has one."""
    match = re.match(r"(\s*[A-Za-z][\w+.-]*://)([^/?#]*)@", url)
    if not match:
        return url, None
    return match[1] + url[match.end() :], unquote(match[2], errors="surrogateescape") or None


@dataclass(frozen=True)
class Proxy:
    url: str  # scheme, host and port
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, text: str) -> "Proxy":
        """Read `[scheme://][user:password@]host[:port]`. The password need not be escaped."""
        scheme, _, rest = text.strip().partition("://") if "://" in text else ("http", "", text)
        scheme = {"socks": "socks5h"}.get(scheme.lower(), scheme.lower())
        login, _, address = rest.strip().rpartition("@")
        try:
            parts = urlsplit(f"//{address}")
            host, port = parts.hostname or "", parts.port or _PROXY_PORTS[scheme]
            if scheme not in _PROXY_PORTS or not re.fullmatch(r"[\w.:-]+", host, re.ASCII):
                raise ValueError
        except (KeyError, ValueError):
            raise ValueError("a URL such as http://proxy:3128 or socks5h://proxy:1080") from None
        user, _, password = login.partition(":")
        host = f"[{host}]" if ":" in host else host
        return cls(f"{scheme}://{host}:{port}", unquote(user), unquote(password))

    def forwards(self, url: str) -> bool:
        """Return whether the proxy itself answers for `url`, and opens no tunnel."""
        return self.url.startswith("http") and url.startswith("http:")


def _check_origins(origins: tuple[str, ...]) -> None:
    if not all(re.match(r"\*$|https?://[^/?#\s]", origin, re.IGNORECASE) for origin in origins):
        raise ValueError("a list of origins such as https://intranet.example:8443, or *")


def _check_logins(urls: tuple[str, ...]) -> None:
    if not all(split_login(url)[1] for url in urls):
        raise ValueError("a list of URLs such as https://user:password@intranet.example")


def _check_login_url(url: str) -> None:
    if url and (not re.match(r"https?://[^/?#\s]", url, re.IGNORECASE) or split_login(url)[1]):
        raise ValueError("the login page's URL with no password, such as https://a.example/login")


def _check_versions(versions: tuple[str, ...]) -> None:
    if not set(versions) <= {"h2", "h2c", "http/1.1", "http/1.0"}:
        raise ValueError("a list of h2, h2c, http/1.1 and http/1.0")


@dataclass(frozen=True)
class AccessSettings(Group):
    """Logins, cookies, proxy and certificates (FetcherBolt)"""

    headers: tuple[str, ...] = setting(
        "http.custom.headers",
        (),
        "Request headers, each `Name: value` or `Name=value`, for the login origins only.",
        check=lambda headers: [split_header(header) for header in headers],
    )
    user: str = setting(
        "http.basicauth.user", "", "The user for Basic, Digest or a form, at the login origins."
    )
    password: str = setting("http.basicauth.password", "", "That user's password.")
    origins: tuple[str, ...] = setting(
        "frontierbolt.login.origins",
        (),
        "The login origins, such as `https://intranet.example`. `*` is every site. `crawl` "
        "uses the seeds' origins.",
        check=_check_origins,
    )
    basic_hosts: tuple[str, ...] = setting(
        "http.basicauth.hosts", (), "Hosts that also get that user, over https on any port."
    )
    logins: tuple[str, ...] = setting(
        "frontierbolt.login.credentials",
        (),
        "A user for one origin each, as `https://user:password@host`.",
        check=_check_logins,
    )
    login_url: str = setting(
        "frontierbolt.login.url",
        "",
        "A page whose form `http.basicauth.user` logs in with, in place of Basic.",
        check=_check_login_url,
    )
    logout_links: str = setting(
        "frontierbolt.login.logout",
        _LOGOUT_LINKS,
        "A regular expression for logout links. A crawl with a login form excludes them.",
        check=lambda text: check_patterns([text]),
    )
    login_pages: tuple[str, ...] = setting(
        "frontierbolt.login.forms",
        (),
        "Regular expressions for URLs that are login forms, though they do not look it.",
        check=check_patterns,
    )
    not_login_pages: tuple[str, ...] = setting(
        "frontierbolt.login.ignore",
        (),
        "Regular expressions for URLs that are recorded even if they are a login form, or lead to "
        "one. `.` matches every URL.",
        check=check_patterns,
    )
    use_cookies: bool = setting(
        "http.use.cookies", False, "Keep the cookies that sites set. `crawl` turns this on."
    )
    cookie_file: str = setting(
        "frontierbolt.cookies.file", "", "A Netscape cookie file to start from. Turns cookies on."
    )
    proxy_url: str = setting(
        "http.proxy",
        "",
        "The proxy as one URL: `http`, `https`, `socks4`, `socks4a`, `socks5` or `socks5h`.",
        check=lambda url: url and Proxy.parse(url),
    )
    proxy_host: str = setting("http.proxy.host", "", "The proxy's host, if `http.proxy` is unset.")
    proxy_port: int = setting("http.proxy.port", 8080, "Its port.", at_least=1, at_most=65535)
    proxy_type: str = setting("http.proxy.type", "HTTP", "`HTTP`, `SOCKS`, or a scheme as above.")
    proxy_user: str = setting("http.proxy.user", "", "The proxy's user, if its URL has none.")
    proxy_password: str = setting("http.proxy.pass", "", "That user's password.")
    http_versions: tuple[str, ...] = setting(
        "http.protocol.versions",
        (),
        "Empty, or with `h2`: HTTP/2 where it works. `http/1.1` turns HTTP/2 off. `h2c` or "
        "`http/1.0` counts only when alone.",
        check=_check_versions,
    )
    ca_file: str = setting(
        "frontierbolt.cacert.file",
        "",
        "Certificate authorities to trust besides the system's, in PEM or DER.",
    )

    def __post_init__(self) -> None:
        try:
            _ = self.proxy
        except ValueError:
            raise SettingsError(
                "http.proxy.host and http.proxy.type name no proxy: set a host, and HTTP or SOCKS"
            ) from None

    @property
    def has_user(self) -> bool:
        return bool(self.user or self.password)

    @property
    def keeps_cookies(self) -> bool:
        return bool(self.use_cookies or self.cookie_file or self.login_url)

    @property
    def proxy(self) -> Proxy | None:
        if not self.proxy_url and not self.proxy_host:
            return None
        url = self.proxy_url or f"{self.proxy_type}://{self.proxy_host}:{self.proxy_port}"
        proxy = Proxy.parse(url)
        return proxy if proxy.user else Proxy(proxy.url, self.proxy_user, self.proxy_password)
