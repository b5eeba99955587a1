"""The check that stops a link from reaching a private address in the crawler's own network."""

import functools
import ipaddress
from collections.abc import Collection, Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from frontierbolt.fetch.transport import AddressRefused
from frontierbolt.status.keys import normalise_host

# IPv6 ranges whose last 32 bits are an IPv4 address: mapped, translated, compatible and NAT64.
_IPV4_IN_IPV6 = tuple(
    map(IPv6Network, ["::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96"])
)


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if any(address in network for network in _IPV4_IN_IPV6):
            return is_public(IPv4Address(address.packed[-4:]))
        if address.sixtofour is not None:
            return is_public(address.sixtofour)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


class AddressGuard:
    """The private addresses that may be fetched: host names, addresses and networks, or `*`."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._hosts: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        self._permits = functools.lru_cache(maxsize=10_000)(self._check)
        for entry in allowed:
            try:
                self._networks.append(ipaddress.ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._hosts.add(normalise_host(entry))

    def trusts(self, host: str, seeded: Collection[str]) -> bool:
        """Return whether the user seeded or allowed `host`, so that it may have any address."""
        return host in seeded or host in self._hosts or "*" in self._hosts

    def permitted(self, host: str, addresses: list[str]) -> list[str]:
        """Return those of an untrusted host's addresses that may be connected to.

        Raise `AddressRefused` if that leaves none of them.
        """
        permitted = [address for address in addresses if self._permits(address)]
        # A proxy or another transport would resolve `localhost` even if this machine does not.
        if not permitted and (addresses or f".{host}".endswith(".localhost")):
            raise AddressRefused
        return permitted

    def _check(self, text: str) -> bool:
        address = ipaddress.ip_address(text)
        return is_public(address) or any(address in network for network in self._networks)
