"""Finds the frontier's queue for a host that the user names."""

from collections.abc import Mapping
from typing import Any

import click

from frontierbolt.cli.terminal import note
from frontierbolt.client.admin import Admin
from frontierbolt.settings.status import KeySettings
from frontierbolt.status.keys import QueueKeys, host_of, normalise_host, registered_domain


def read_host(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    """Return the host in a --host option, which may be a whole URL or have a port."""
    if text is None:
        return None
    if host := host_of(text if "://" in text else f"http://{text.strip()}"):
        return normalise_host(host)
    raise click.BadParameter(f"{text!r} names no host")


def possible_keys(host: str, conf: Mapping[str, Any]) -> list[str]:
    """Return the host's key under these settings, then its keys under other partition modes."""
    configured = QueueKeys(KeySettings.read(conf)).key_for(f"http://{host}/", {})
    return list(dict.fromkeys([configured, host, registered_domain(host)]))


def existing_key(admin: Admin, host: str, conf: Mapping[str, Any]) -> str | None:
    return next((key for key in possible_keys(host, conf) if admin.stats(key).queues), None)


def note_other_crawls(admin: Admin) -> bool:
    """If the frontier has only other crawls, suggest --crawl-id and return True."""
    crawls = admin.crawls()
    if not crawls or admin.crawl_id in crawls:
        return False
    note(f"There is no crawl {admin.crawl_id!r}. Give --crawl-id one of: {', '.join(crawls[:20])}")
    return True
