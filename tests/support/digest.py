"""The server's side of Digest authentication (RFC 7616)."""

from hashlib import md5
from urllib.request import parse_http_list, parse_keqv_list

CHALLENGE = 'Digest realm="staff", nonce="n0nce", qop="auth"'


def is_digest_of(login, method, header):
    """Return whether the Authorization header answers `CHALLENGE` for `user:password`."""
    if not (header or "").startswith("Digest "):
        return False
    given = parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))
    secret, request = _hash(login.replace(":", ":staff:", 1)), _hash(f"{method}:{given['uri']}")
    expected = _hash(f"{secret}:n0nce:{given['nc']}:{given['cnonce']}:auth:{request}")
    return given["response"] == expected


def _hash(text):
    return md5(text.encode()).hexdigest()
