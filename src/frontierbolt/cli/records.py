"""What the commands that read a crawl's records need to know about it."""

import click

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.places import open_store
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.runs import latest_run
from frontierbolt.runner.target import Target
from frontierbolt.settings.frontier import FrontierSettings


def records_folder(target: Target) -> str:
    pages = target.pages
    if pages is None:
        raise click.UsageError(
            "A frontier holds no records. Give --dir, or a cluster's frontierbolt.pages.dir."
        )
    if not open_store(pages).exists():
        raise FrontierboltError(f"there are no records in {pages}: nothing has been fetched yet")
    if target.directory:
        saved = FrontierSettings.read(target.layers[0].values).crawl_id_or_default
        if saved != FrontierSettings.read(target.conf).crawl_id_or_default:
            raise click.UsageError(f"The records in {target.directory} are of the crawl {saved!r}.")
    return pages


def latest_run_began(target: Target) -> str | None:
    """Return the time from which `export --changed` measures changes, if a folder has one."""
    run = latest_run(CrawlFolder(target.directory).run) if target.directory else None
    return run.began_at if run else None
