"""Keeps links on the open web from steering the crawler into the network that it runs in."""

import ipaddress
import socket
from collections.abc import Collection, Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from aiohttp import AddrInfoType

from frontierbolt.status.keys import normalise_host

# IPv6 ranges whose last 32 bits are an IPv4 address: mapped, translated, compatible and NAT64.
_IPV4_CARRIERS = tuple(
    map(IPv6Network, ["::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96"])
)


class PrivateAddressError(OSError):
    """An `OSError`, so that the connector goes on to the host's other addresses."""


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if any(address in carrier for carrier in _IPV4_CARRIERS):
            return is_public(IPv4Address(address.packed[-4:]))
        if address.sixtofour is not None:
            return is_public(address.sixtofour)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


class AddressGuard:
    """`allowed` lists host names, addresses and networks, or `*`."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._hosts: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in allowed:
            try:
                self._networks.append(ipaddress.ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._hosts.add(normalise_host(entry))

    def trusts(self, host: str, seeded: Collection[str]) -> bool:
        """Whether the user vouches for `host`, wherever it turns out to be."""
        return host in seeded or host in self._hosts or "*" in self._hosts

    def open_socket(self, target: AddrInfoType) -> socket.socket:
        """The connector's socket factory.

        It sees the very address that is about to be connected to, so neither an odd spelling nor
        a DNS answer that changes after a check can get past it.
        """
        family, kind, protocol, _, destination = target
        address = ipaddress.ip_address(destination[0])
        if not is_public(address) and not any(address in network for network in self._networks):
            # Errors for a host's several addresses keep their type only if their text is the same.
            raise PrivateAddressError("private address")
        return socket.socket(family, kind, protocol)
