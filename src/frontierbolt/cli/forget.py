"""`frontierbolt forget`."""

import click

from frontierbolt.cli.hosts import existing_key, read_host
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import note, plain
from frontierbolt.client.admin import Admin, UnsupportedError
from frontierbolt.fetch.admission import ForgottenHosts, host_name
from frontierbolt.records.files import replace_file
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.set_aside import drop
from frontierbolt.runner.target import Target
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.revisits import FORGOTTEN_FILE
from frontierbolt.text import counted


@click.command("forget")
@click.option("--host", required=True, metavar="HOST", callback=read_host, help="The exact host.")
@click.option("--undo", is_flag=True, help="Let the host back in, with the URLs that were dropped.")
@target_options
def command(target: Target, host: str, undo: bool) -> None:
    """Drop a host's waiting URLs and keep it out, during a crawl or after it. Its records stay."""
    if target.directory is None:
        raise click.UsageError(
            "A frontier cannot keep a host out. Give the crawl's --dir, or on a cluster add the "
            f"host to the file that {FORGOTTEN_FILE} names."
        )
    folder = CrawlFolder.open(target.directory)
    hosts = ForgottenHosts(folder.forgotten).read()
    if undo and host not in hosts:
        raise click.BadParameter(f"{host!r} is not forgotten", param_hint="--host")
    hosts = hosts - {host} if undo else hosts | {host}
    replace_file(folder.forgotten, "".join(f"{name}\n" for name in sorted(hosts)).encode())
    if undo:
        print(f"{plain(host)} is allowed again. The next `crawl` queues its dropped URLs.")
        return
    try:
        dropped = counted(_drop_waiting(target, folder, host), "waiting URL")
        print(f"Forgot {plain(host)}, and dropped {dropped}. To undo that, add --undo.")
    except UnsupportedError:
        print(f"Forgot {plain(host)}. This frontier cannot list URLs, so they stay in its queue.")


def _drop_waiting(target: Target, folder: CrawlFolder, host: str) -> int:
    with target.connection() as conf, Admin(FrontierSettings.read(conf)) as admin:
        if (key := existing_key(admin, host, conf)) is None:
            note(f"The crawl has no URL of {host!r} so far. Each subdomain is a host of its own")
            return 0
        urls = [each for each in admin.urls([key]) if each.due and host_name(each.url) == host]
        drop(conf, folder.dropped, urls)
    return len(urls)
