"""`frontierbolt pause`."""

import click

from frontierbolt.cli.hosts import existing_key, note_other_crawls, read_host
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import note, plain
from frontierbolt.client.admin import Admin
from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import command_line
from frontierbolt.runner.target import Target
from frontierbolt.status.rules import LATEST_DATE
from frontierbolt.text import counted


@click.command("pause")
@click.option("--host", metavar="HOST", callback=read_host, help="Only this host's queue.")
@target_options
def command(target: Target, host: str | None) -> None:
    """Stop a frontier from handing out URLs, until `resume`.

    What is already handed out is still fetched. Without --host this pauses every crawl in the
    frontier, whatever --crawl-id says.
    """
    set_paused(target, host, paused=True)


def set_paused(target: Target, host: str | None, *, paused: bool) -> None:
    def apply(admin: Admin) -> str:
        if host is None:
            admin.set_active(not paused)
            if not paused:
                _note_blocked_queues(admin)
            return "the frontier" if len(admin.crawls()) < 2 else "every crawl in the frontier"
        # The frontier reports success for a queue that does not exist, so check first.
        key = existing_key(admin, host, target.conf)
        if key is None:
            note_other_crawls(admin)
            raise FrontierboltError(f"the crawl {admin.crawl_id!r} has no queue for {host!r}")
        admin.block(key, LATEST_DATE if paused else 0)
        return f"the queue {plain(key)}"

    print(f"{'Paused' if paused else 'Resumed'} {target.ask(apply)}.")


def _note_blocked_queues(admin: Admin) -> None:
    blocked = admin.stats().active_queues - len(admin.queues(servable=True))
    if blocked > 0:
        stats = command_line("stats --queues")
        note(f"Still blocked: {counted(blocked, 'queue')}. See `{stats}`, and use --host.")
