"""Queue keys: which of the frontier's queues a URL belongs to."""

import functools
import ipaddress
import re
from collections.abc import Callable

from frontierbolt.settings.status import KeySettings
from frontierbolt.status.metadata import Metadata, first

DEFAULT_KEY = "_DEFAULT_"  # for a URL with no host

_HOST = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]*://(?:[^/?#]*@)?(\[[^/?#\]]*\]|[^/?#:]*)")


def escape(name: str) -> str:
    """Return a key or crawl ID as it must be sent to the frontier.

    The reference server accepts a name with an underscore but never serves its URLs. The escape
    must be in lower case: that server turns `%5F` back into an underscore when it restarts.
    """
    return name.replace("_", "%5f")


def unescape(name: str) -> str:
    return name.replace("%5f", "_")


def host_of(url: str) -> str:
    """Return the host as written, with its case and any IPv6 brackets, or an empty string."""
    match = _HOST.match(url)
    return match[1] if match else ""


@functools.lru_cache(maxsize=4096)
def normalise_host(host: str) -> str:
    """Return the host in lower case and IDNA form, with no final dot."""
    if not host.isascii():
        import ada_url  # slow to load, and most hosts are ASCII

        host = ada_url.idna_to_ascii(host.encode(errors="replace")).decode() or host
    return host.lower().removesuffix(".")


@functools.lru_cache(maxsize=4096)
def registered_domain(host: str) -> str:
    """Return `example.co.uk` for `www.example.co.uk`. An address or a bare name is unchanged."""
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return _public_suffixes()(host) or host
    return host


@functools.cache
def _public_suffixes() -> Callable[[str], str | None]:
    from publicsuffixlist import PublicSuffixList  # reads the whole list

    # StormCrawler's byDomain leaves out the list's private section, and keys must agree with it.
    private_suffix: Callable[[str], str | None] = PublicSuffixList(only_icann=True).privatesuffix
    return private_suffix


class QueueKeys:
    def __init__(self, settings: KeySettings) -> None:
        self._mode = settings.mode
        self._normalise = settings.normalise_hosts

    def key_for(self, url: str, metadata: Metadata) -> str:
        """Return the URL's key, unescaped."""
        if self._mode == "byIP" and (address := first(metadata, "ip")):
            return address
        host = host_of(url)
        if self._normalise:
            host = normalise_host(host)
        if host and self._mode == "byDomain":
            return registered_domain(host)
        return host or DEFAULT_KEY
