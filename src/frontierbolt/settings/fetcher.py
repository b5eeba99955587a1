"""The fetcher's settings: its name, its speed and its limits."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Literal

from frontierbolt.errors import SettingsError
from frontierbolt.settings.access import HEADER_NAME
from frontierbolt.settings.definition import Group, setting
from frontierbolt.settings.updater import CacheSpec

_MIB = 1024 * 1024


def _check_token(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise ValueError("a name that robots.txt can match: letters, digits, `_` and `-`")


def _check_header(text: str) -> None:
    if not text.isprintable():
        raise ValueError("one line of printable text, since it is sent in a header")


def _check_header_names(names: tuple[str, ...]) -> None:
    if not all(map(HEADER_NAME.fullmatch, names)):
        raise SettingsError(  # a ValueError would show the value, which may be a secret
            "frontierbolt.fetcher.headers is a list of the names of response headers to keep. "
            "To send a header, use --header 'Name: value' or http.custom.headers"
        )


def _check_destinations(entries: tuple[str, ...]) -> None:
    for entry in entries:
        try:
            if not re.fullmatch(r"\*|[\w.-]+", entry):
                ipaddress.ip_network(entry.strip("[]"), strict=False)
        except ValueError:
            raise ValueError(
                "a list of host names, addresses and networks such as 10.0.0.0/8, or *"
            ) from None


@dataclass(frozen=True)
class FetcherSettings(Group):
    """FetcherBolt"""

    delay_seconds: float = setting(
        "fetcher.server.delay", 1.0, "Seconds between two requests to one host.", at_least=0
    )
    force_delay: bool = setting(
        "fetcher.server.delay.force", True, "Ignore a Crawl-delay that is shorter than that delay."
    )
    long_crawl_delay_seconds: float = setting(
        "fetcher.max.crawl.delay",
        30.0,
        "A longer Crawl-delay is still honoured, and is reported in `robots.crawl.delay` so that "
        "the frontier can apply it. -1 reports only those too long for the tuple timeout.",
        at_least=-1,
    )
    queue_mode: Literal["byHost", "byDomain", "byIP"] = setting(
        "fetcher.queue.mode",
        "byHost",
        "Which URLs share a delay. `byIP` reads the metadata `ip`, or else uses the host.",
    )
    concurrency: int = setting(
        "fetcher.threads.number", 100, "Requests that one task has in flight.", at_least=1
    )
    host_concurrency: int = setting(
        "fetcher.threads.per.queue",
        1,
        "Requests in flight to one host, but never more than half of the task's.",
        at_least=1,
    )
    max_waiting: int = setting(
        "fetcher.max.urls.in.queues",
        10_000,
        "URLs that one task holds before it stops reading. Less than 1 means the default.",
    )
    timeout_ms: float = setting(
        "http.timeout",
        20_000.0,
        "Milliseconds for a whole request, from look-up to last byte. Capped at half the tuple "
        "timeout.",
        at_least=1,
    )
    page_bytes: int = setting(
        "http.content.limit",
        10 * _MIB,
        "Bytes of a body that are kept, before and after decompression. -1 is no limit.",
        at_least=-1,
        shapes_records=True,
    )
    sitemap_bytes: int = setting(
        "frontierbolt.sitemap.content.limit",
        50 * _MIB,
        "Bytes of a sitemap that are kept.",
        at_least=-1,
        shapes_records=True,
    )
    robots_bytes: int = setting(
        "http.robots.content.limit", 512 * 1024, "Bytes of robots.txt that are kept.", at_least=-1
    )
    agent_name: str = setting(
        "http.agent.name",
        "frontierbolt",
        "The crawler's name, in the User-Agent header and in robots.txt.",
        check=_check_token,
        shapes_records=True,
    )
    agent_version: str = setting(
        "http.agent.version", "", "Its version, for the header.", check=_check_header
    )
    agent_description: str = setting(
        "http.agent.description",
        "web crawler",
        "What it is for, for the header.",
        check=_check_header,
    )
    agent_url: str = setting(
        "http.agent.url", "", "A page about it, for the header.", check=_check_header
    )
    agent_email: str = setting(
        "http.agent.email", "", "A contact address, for the header.", check=_check_header
    )
    agent: str = setting(
        "http.agent", "", "The whole User-Agent header, in place of its parts.", check=_check_header
    )
    accept: str = setting(
        "http.accept",
        "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        "The Accept header.",
        check=_check_header,
        shapes_records=True,
    )
    accept_language: str = setting(
        "http.accept.language",
        "",
        "The Accept-Language header, if any.",
        check=_check_header,
        shapes_records=True,
    )
    pack_content: bool = setting(
        "frontierbolt.fetcher.pack",
        False,
        "Compress each body in its tuple. `ParserBolt` decompresses it.",
    )
    kept_headers: tuple[str, ...] = setting(
        "frontierbolt.fetcher.headers",
        (),
        "More response headers to put in the metadata, as `protocol.NAME`. `*` is all of them.",
        check=_check_header_names,
    )
    private_allowed: tuple[str, ...] = setting(
        "frontierbolt.private.allow",
        (),
        "Hosts, addresses and networks that may be fetched although they are private and were "
        "not seeded. `*` is all of them.",
        check=_check_destinations,
    )
    skip_robots: bool = setting(
        "http.robots.file.skip", False, "Do not read robots.txt. Only for sites of your own."
    )
    robots_agents: tuple[str, ...] = setting(
        "http.robots.agents",
        (),
        "More names whose rules in robots.txt apply to this crawler.",
        shapes_records=True,
    )
    robots_403_allows: bool = setting(
        "http.robots.403.allow", True, "A 403 for robots.txt allows all URLs. If false, none."
    )
    robots_cache_spec: str = setting(
        "robots.cache.spec",
        "maximumSize=10000,expireAfterWrite=6h",
        "How many robots.txt files are kept, and for how long: a day at most.",
        check=CacheSpec.parse,
    )
    sitemap_discovery: bool = setting(
        "sitemap.discovery",
        False,
        "Follow the sitemaps that robots.txt names.",
        shapes_records=True,
    )
    unreachable_pause_seconds: float = setting(
        "frontierbolt.unreachable.pause.secs",
        2.0,
        "First pause for a site that cannot be reached, or whose robots.txt cannot. It grows as "
        "`urlfrontier.backoff.*` says.",
        at_least=0.01,
    )

    @property
    def user_agent(self) -> str:
        product = "/".join(filter(None, [self.agent_name, self.agent_version]))
        about = "; ".join(filter(None, [self.agent_description, self.agent_url, self.agent_email]))
        return self.agent or (f"{product} ({about})" if about else product)

    @property
    def robots_names(self) -> frozenset[str]:
        listed = ",".join([self.agent_name, *self.robots_agents]).lower().split(",")
        return frozenset(name.strip() for name in listed) - {"", "*"}

    @property
    def intake_limit(self) -> int:
        return self.max_waiting if self.max_waiting > 0 else FetcherSettings.max_waiting
