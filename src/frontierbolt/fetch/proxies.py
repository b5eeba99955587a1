"""Logs in to the proxy, and tells its failures from those of the sites behind it."""

import pycurl

from frontierbolt.fetch.transport import ProxyUnreachable, SiteUnreachable
from frontierbolt.settings.access import Proxy
from frontierbolt.status.outcome import Cause

# libcurl's CURLPX codes for SOCKS, which pycurl does not name.
_SOCKS_LOGIN = (12, 33)  # no acceptable method; user rejected
_SOCKS_SITE = (9, 17, *range(19, 28))  # the host cannot be found or reached, or is not allowed

_NO_LOGIN = "the proxy wants a user and password, or refused the ones given"
_OTHER_LOGIN = "the proxy wants a login such as NTLM, and only Basic and Digest are supported"


class ProxyLink:
    """What this process has found out about the proxy."""

    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy
        self.wants_digest = False
        self.is_working = False  # it has dealt with a request since it was last found down

    def refused_login(self, handle: pycurl.Curl, url: str) -> ProxyUnreachable | None:
        """Return the failure if the proxy refused the login, and note whether it offers Digest."""
        if handle.getinfo(pycurl.PROXY_ERROR) in _SOCKS_LOGIN:
            return ProxyUnreachable(_NO_LOGIN, cause=Cause.PROXY_LOGIN)
        answer = pycurl.RESPONSE_CODE if self.proxy.forwards(url) else pycurl.HTTP_CONNECTCODE
        if handle.getinfo(answer) != 407:
            return None
        offered = handle.getinfo(pycurl.PROXYAUTH_AVAIL)
        self.wants_digest |= bool(self.proxy.user and offered & pycurl.HTTPAUTH_DIGEST)
        is_supported = offered & (pycurl.HTTPAUTH_BASIC | pycurl.HTTPAUTH_DIGEST)
        reason = _NO_LOGIN if is_supported or self.wants_digest else _OTHER_LOGIN
        return ProxyUnreachable(f"{reason} (HTTP 407)", cause=Cause.PROXY_LOGIN)

    def outage(self, handle: pycurl.Curl, code: int, reason: str) -> SiteUnreachable:
        """Return the failure of a request that did not get through to its site."""
        answer = handle.getinfo(pycurl.HTTP_CONNECTCODE)
        is_tls = code in (pycurl.E_SSL_CONNECT_ERROR, pycurl.E_PEER_FAILED_VERIFICATION)
        if answer or handle.getinfo(pycurl.PROXY_ERROR) in _SOCKS_SITE:
            self.is_working = True
        elif is_tls:
            self.is_working = self.proxy.url.startswith("socks")  # else it is the proxy's own TLS
        elif code == pycurl.E_COULDNT_RESOLVE_HOST:  # socks4 and socks5 look it up here
            return SiteUnreachable("the host's name was not found", "Unknown host")
        elif handle.getinfo(pycurl.LOCAL_PORT) <= 0:
            self.is_working = False
        # Otherwise the proxy accepted the connection, and then hung up or kept silent. Some do
        # that for a site that is down, so it is the site's failure if the proxy works for others.
        failure = SiteUnreachable if self.is_working else ProxyUnreachable
        if code == pycurl.E_PEER_FAILED_VERIFICATION:
            whose = "" if self.is_working else " at the proxy"
            return failure(reason + whose, cause=Cause.CERTIFICATE)
        if answer >= 300:
            return failure(f"the proxy answered HTTP {answer} for this site")
        return failure(f"no connection through the proxy: {reason}")
