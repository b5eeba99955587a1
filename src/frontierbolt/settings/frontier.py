"""Where the frontier is, and how to reach it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from frontierbolt.errors import SettingsError
from frontierbolt.settings.definition import Group, setting

DEFAULT_PORT = 7071
DEFAULT_CRAWL_ID = "DEFAULT"

_ADDRESS = re.compile(r"(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(?P<port>[0-9]{1,5}))?")
_ADDRESS_KEYS = ("urlfrontier.address", "urlfrontier.host", "urlfrontier.port")


def names_a_frontier(conf: Mapping[str, Any]) -> bool:
    return any(conf.get(key) for key in _ADDRESS_KEYS)


def with_port(address: str, default: int = DEFAULT_PORT) -> str:
    """Return `address` as HOST:PORT. Raises ValueError, saying what is expected."""
    match = _ADDRESS.fullmatch(address.strip())
    if match is None or not 0 < (port := int(match["port"] or default)) < 65536:
        raise ValueError(f"HOST or HOST:PORT, such as localhost:{default} or [::1]")
    return f"{match['host']}:{port}"


def _check_host(host: str) -> None:
    if not re.fullmatch(r"[\w.-]+|\[?[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,}\]?", host):
        raise ValueError("a host name or IP address alone; the port goes in urlfrontier.port")


@dataclass(frozen=True)
class FrontierSettings(Group):
    """The connection to the frontier"""

    address: tuple[str, ...] = setting(
        "urlfrontier.address",
        (),
        "`HOST:PORT` of the frontier, or a list with every node. Overrides host and port.",
        check=lambda addresses: [with_port(address) for address in addresses],
    )
    host: str = setting("urlfrontier.host", "localhost", "The frontier's host.", check=_check_host)
    port: int = setting(
        "urlfrontier.port", DEFAULT_PORT, "The frontier's port.", at_least=1, at_most=65535
    )
    crawl_id: str | None = setting(
        "urlfrontier.crawlid",
        None,
        "The crawl. Unset, the spout reads every crawl, a status goes back to the crawl that "
        "served the URL, and all else goes to `DEFAULT`.",
    )
    tls: bool = setting("urlfrontier.tls.enabled", False, "Connect with TLS.")
    tls_trusted_file: str | None = setting(
        "urlfrontier.tls.trust.cert.collection",
        None,
        "PEM file of the certificates to trust. Unset, the system's are.",
    )
    tls_chain_file: str | None = setting(
        "urlfrontier.tls.client.cert.chain", None, "PEM file of the certificates for mutual TLS."
    )
    tls_key_file: str | None = setting(
        "urlfrontier.tls.client.private.key", None, "PEM file of the key for mutual TLS."
    )
    tls_key_password: str | None = setting(
        "urlfrontier.tls.client.private.key.password", None, "That key's password, if it has one."
    )

    def __post_init__(self) -> None:
        if self.tls and bool(self.tls_chain_file) != bool(self.tls_key_file):
            raise SettingsError(
                f"urlfrontier.tls.client.cert.chain is {self.tls_chain_file!r} and "
                f"urlfrontier.tls.client.private.key is {self.tls_key_file!r}: set both or neither"
            )

    @property
    def addresses(self) -> list[str]:
        """Every node as HOST:PORT, in the same order for all tasks."""
        if self.address:
            return list(dict.fromkeys(map(with_port, sorted(self.address))))
        host = f"[{self.host.strip('[]')}]" if ":" in self.host else self.host
        return [f"{host}:{self.port}"]

    @property
    def crawl_id_or_default(self) -> str:
        return self.crawl_id if self.crawl_id and self.crawl_id.strip() else DEFAULT_CRAWL_ID

    def address_for_writer(self, task_index: int, task_count: int) -> str:
        """Return a task's node. Any node accepts writes, so tasks are spread evenly."""
        if task_count % len(self.addresses):
            raise self._wrong_task_count(task_count, f"a multiple of {len(self.addresses)}")
        return self.addresses[task_index % len(self.addresses)]

    def address_for_reader(self, task_index: int, task_count: int) -> str:
        """Return a task's node. Several nodes need one task each; a single one takes any number."""
        if len(self.addresses) > 1 and task_count != len(self.addresses):
            raise self._wrong_task_count(task_count, f"{len(self.addresses)}, one for each node")
        return self.addresses[task_index % len(self.addresses)]

    def require_one_frontier(self, reported: Collection[str]) -> None:
        """Raise if a node reports fewer nodes than there are addresses."""
        if 0 < len(reported) < len(self.addresses):
            raise self.not_one_frontier(f"one of them knows only {', '.join(sorted(reported))}")

    def not_one_frontier(self, evidence: str) -> SettingsError:
        return SettingsError(
            f"{', '.join(self.addresses)} are not the nodes of one sharded frontier: {evidence}. "
            "Give one address, or start the servers with the same list of nodes"
        )

    def require_nodes(self, reported: Collection[str]) -> None:
        """Raise unless the frontier reports as many nodes as there are addresses.

        Only the numbers are compared, since a proxy or a container changes a node's address.
        """
        self.require_one_frontier(reported)
        if len(reported) <= len(self.addresses):
            return
        missing = sorted(set(reported) - set(self.addresses))
        raise SettingsError(
            f"the frontier at {', '.join(self.addresses)} is sharded over {len(reported)} nodes, "
            f"and urlfrontier.address lacks {', '.join(missing)}: list every node there or in "
            "--frontier, by an address that this machine can reach"
        )

    def _wrong_task_count(self, task_count: int, expected: str) -> SettingsError:
        return SettingsError(
            f"urlfrontier.address is {self.addresses!r}, and this component has {task_count} "
            f"task(s): set its parallelism to {expected}"
        )
