"""The headers of a request and its response as they may be stored, with secrets hidden."""

from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.transport import Response
from frontierbolt.settings.secrets import HIDDEN

# The value of any other request header may be a secret.
_PUBLIC = frozenset(
    [
        "accept",
        "accept-encoding",
        "accept-language",
        "host",
        "if-modified-since",
        "if-none-match",
        "user-agent",
    ]
)


def storable_headers(response: Response, *, keeps_cookies: bool) -> list[tuple[str, str]]:
    """Return the response's headers, hiding any session cookie and any echo of a secret header."""
    secret = set(map(str.lower, response.request_headers)) - _PUBLIC - {"content-type"}
    if secret or keeps_cookies:
        secret |= {"set-cookie", "set-cookie2", "authentication-info"}
    return [(name, HIDDEN if name.lower() in secret else value) for name, value in response.headers]


def request_head(url: str, response: Response) -> str:
    origin, path = split_origin(url)
    sent = {"Host": origin.partition("://")[2]} | response.request_headers
    headers = [(name, value if name.lower() in _PUBLIC else HIDDEN) for name, value in sent.items()]
    return _head(f"GET {path} HTTP/1.1", headers)


def response_head(response: Response, headers: list[tuple[str, str]]) -> str:
    return _head(f"{response.version} {response.status} {response.reason}", headers)


def header_text(value: str) -> str:
    """Return a header's value without surrogate escapes. What is not UTF-8 is read as Latin-1."""
    if value.isascii():
        return value
    raw = value.encode(errors="surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _head(first_line: str, headers: list[tuple[str, str]]) -> str:
    """Return a message's head with one character for each byte."""
    lines = [first_line, *(f"{name}: {value}" for name, value in headers), "", ""]
    return "\r\n".join(lines).encode(errors="surrogateescape").decode("latin-1")
