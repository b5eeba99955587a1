"""`frontierbolt forget`."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from frontierbolt.cli.hosts import existing_key, read_host
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import note, plain
from frontierbolt.client.admin import Admin, UnsupportedError
from frontierbolt.fetch.admission import Admission
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan.core import Plan
from frontierbolt.runner.plan.dropped import DroppedUrls
from frontierbolt.runner.plan.forget import list_as_forgotten, marked, unmarked, waiting_urls
from frontierbolt.runner.plan.planner import drop
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.runner.target import Target
from frontierbolt.settings.cluster import ClusterSettings
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.revisits import FORGOTTEN_FILE, RevisitSettings
from frontierbolt.status.causes import cause_in
from frontierbolt.status.outcome import Cause
from frontierbolt.status.rules import LATEST_DATE
from frontierbolt.text import counted

_UNDO = "To undo that, add --undo."


@click.command("forget")
@click.option("--host", required=True, metavar="HOST", callback=read_host, help="The exact host.")
@click.option("--undo", is_flag=True, help="Let the host back in, with the URLs that were dropped.")
@target_options
def command(target: Target, host: str, undo: bool) -> None:
    """Drop a host's waiting URLs and keep it out, during a crawl or after it. Its records stay."""
    folder = CrawlFolder.open(target.directory) if target.directory else None
    name = RevisitSettings.read(target.conf).forgotten_file
    file = folder.forgotten if folder else Path(name).expanduser() if name else None
    if file and not list_as_forgotten(file, host, is_forgotten=not undo) and undo:
        raise click.BadParameter(f"{host!r} is not forgotten", param_hint="--host")
    is_submitted = bool(folder and ClusterSettings.read(target.conf).nimbus)
    if is_submitted:  # its workers have the list as it was when it was submitted
        with target.admin() as admin:
            if existing_key(admin, host, target.conf) == host:
                admin.block(host, 0 if undo else LATEST_DATE)
        if not undo:
            note("Until the next `submit`, only a block of its queue keeps the host's new URLs out")
    if folder and undo:
        start = "submit" if is_submitted else "crawl"
        print(f"{plain(host)} is allowed again. The next `{start}` queues its dropped URLs.")
        return
    with target.connection() as conf, Admin(FrontierSettings.read(conf)) as admin:
        key = existing_key(admin, host, conf)
        if key is None and not undo:
            note(f"The crawl has no URL of {host!r} so far. Each subdomain is a host of its own")
        if file is None:
            _block(admin, key, host, undo=undo)
        try:
            outcome = _change_waiting(conf, Queue(conf, admin), folder, host, undo=undo)
        except UnsupportedError:
            outcome = "left its URLs in the queue, since this frontier cannot list them"
    if undo:
        print(f"Let {plain(host)} back in, and {outcome}.")
    else:
        print(f"Forgot {plain(host)}, and {outcome}. {_UNDO}")


def _block(admin: Admin, key: str | None, host: str, *, undo: bool) -> None:
    if key == host:  # otherwise the queue has other hosts too
        admin.block(key, 0 if undo else LATEST_DATE)
    if not undo:
        note(
            "URLs of this host that are found later wait only while its own queue is blocked, and "
            "the reference frontier ends a block when it restarts. To keep them out for good, "
            f"give the topology and this command the setting {FORGOTTEN_FILE}"
        )


def _change_waiting(
    conf: Mapping[str, Any], queue: Queue, folder: CrawlFolder | None, host: str, *, undo: bool
) -> str:
    waiting = waiting_urls(queue, host)
    if folder:
        drop(queue, DroppedUrls(folder.dropped), waiting)
        return f"dropped {counted(len(waiting), 'waiting URL')}"
    plan = Plan(conf, Admission.from_files(conf), int(time.time()))
    if undo:
        waiting = [held for held in waiting if cause_in(held.metadata) is Cause.FORGOTTEN]
    queue.write([(unmarked if undo else marked)(plan, held) for held in waiting])
    return f"{'queued' if undo else 'set aside'} {counted(len(waiting), 'waiting URL')}"
