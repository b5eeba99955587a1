"""What counts as a secret in the settings, and how to keep it out of files and messages.

A value is secret if its key ends in a word such as `password`, `token`, `api.key` or `headers`.
In any other value, the secret parts are the credentials in a URL, text such as `password=...`,
and the entries of a map that are secret by these same rules.
"""

import re
from collections.abc import Mapping
from typing import Any

HIDDEN = "(hidden)"

# Matched against a key's words, in lower case and joined by dots.
_SECRET_KEY = re.compile(
    r"""
    (password|passwd|passphrase)(?!.*\.(file|path)$)
    | ( (^|\.)(pass|pwd?|auth|bearer|cookie|headers?) | token | secrets? | credentials?
      | authorization | basicauth\.user | (^|\.)(auth|api|access)\.tokens
      | (api|access|account|app|auth|encryption|licen[cs]e|master|private|secret|signing)\.?keys?
      )(\.(\d+|id|value|base64|payload))?$
    """,
    re.VERBOSE,
)
# Settings that only look secret: a path, header names, URL patterns and metadata to match.
_HARMLESS_KEY = re.compile(
    r"urlfrontier\.tls\.client\.private\.key|fetchInterval\..*"
    r"|frontierbolt\.(fetcher\.headers|include|exclude)"
)
_URL_CREDENTIALS = re.compile(
    r"""
    (?<=://) [^\s/?\#\[:]* : (?!\d+[/?\#]) ([^\s/?\#]*|\S*?) @  # user:password@, even unescaped
    | ((?<=http://)|(?<=https://)) [^\s/?\#]+ @                 # a token in place of the user
    | ^(?!mailto:) [\w.-]+ : (?!//) \S+ @                       # user:password@ with no scheme
    """,
    re.VERBOSE,
)
# NAME=VALUE in a query or a connection string, or a header line.
_NAMED_VALUE = re.compile(r"""(?<![\w.-])([\w.-]+)["']?\s*(?:=|:(?!\d+\b|//))\s*(?=\S)""")


def is_secret_key(key: str) -> bool:
    """Return whether the whole value of `key` is secret."""
    if _HARMLESS_KEY.fullmatch(key):
        return False
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", ".", key).lower())
    variable_for_a_key = key.isupper() and key.endswith("_KEY")
    return variable_for_a_key or bool(_SECRET_KEY.search(".".join(words)))


def hide_secrets(key: str, value: Any) -> Any:
    """Return the value of `key` as it may be shown, with HIDDEN in place of each secret."""
    if value in (None, "", [], (), {}) or isinstance(value, bool) or _HARMLESS_KEY.fullmatch(key):
        return value
    if is_secret_key(key):
        return HIDDEN
    if isinstance(value, Mapping):
        return {name: hide_secrets(str(name), member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(hide_secrets(key, member) for member in value)
    if not isinstance(value, str):
        return value
    text = _URL_CREDENTIALS.sub(f"{HIDDEN}@", value)
    named = next((m for m in _NAMED_VALUE.finditer(text) if is_secret_key(m[1])), None)
    return text[: named.end()] + HIDDEN if named else text


def secret_keys(conf: Mapping[str, Any]) -> list[str]:
    """Return the keys whose values hold a secret."""
    return [key for key, value in conf.items() if hide_secrets(str(key), value) != value]


def without_secrets(conf: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that may be saved.

    A map keeps its other entries. A URL is kept without its credentials, so that a later run is
    refused by its proxy and does not bypass it. Any other value with a secret is left out.
    """
    kept = dict(conf)
    for key in secret_keys(conf):
        if isinstance(value := conf[key], Mapping):
            kept[key] = without_secrets(value)
        elif isinstance(value, str):
            kept[key] = _URL_CREDENTIALS.sub("", value)
        if is_secret_key(str(key)) or secret_keys({key: kept[key]}):
            del kept[key]
    return kept
