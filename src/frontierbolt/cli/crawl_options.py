"""The arguments of `crawl` and `submit`. Nearly every flag is a short way to write one setting."""

import functools
from pathlib import Path
from typing import Any

import click

from frontierbolt.cli.options import Callback, content_options, folder_option, settings_options
from frontierbolt.hints import target_flags
from frontierbolt.runner.options import SETTING_KEYS, option_layers
from frontierbolt.runner.target import Target
from frontierbolt.settings.layers import Layer


class _OnePerLine(click.types.StringParamType):
    """An option whose environment variable holds one value on each line."""

    def split_envvar_value(self, rv: str) -> list[str]:
        return [line for line in rv.splitlines() if line.strip()]


def crawl_options(callback: Callback) -> Callback:
    """Add the arguments that `crawl` and `submit` share. The command receives `target`."""

    @click.argument("urls", nargs=-1, metavar="[URL]...")
    @click.option(
        "--seeds",
        "seed_files",
        multiple=True,
        metavar="FILE",
        help="Seeds in a list, CSV, TSV or JSON lines; - is standard input. May be repeated.",
    )
    @click.option(
        "--retry", is_flag=True, help="Fetch only the errors again, and what they lead to."
    )
    @click.option("--refresh", is_flag=True, help="Visit every URL again, and follow new links.")
    @folder_option("The folder for results, settings and state.")
    @click.option(
        "--delay", metavar="SECONDS", help="Pause between requests to a host.  [default: 1]"
    )
    @click.option("--concurrency", metavar="N", help="Requests in flight to a host.  [default: 1]")
    @click.option("--max-pages", metavar="N", help="Stop each run after N URLs; -1 is no limit.")
    @click.option(
        "--max-pages-per-host", metavar="N", help="Fetch at most N URLs of a host, over all runs."
    )
    @click.option("--max-depth", metavar="N", help="Follow at most N links from a seed.")
    @click.option(
        "--scope",
        type=click.Choice(["host", "domain", "any"], case_sensitive=False),
        help="Stay on the seeds' hosts, in their domains, or neither.  [default: host]",
    )
    @click.option(
        "--include",
        multiple=True,
        metavar="REGEX",
        help="Follow only links that match. Repeatable.",
    )
    @click.option(
        "--exclude", multiple=True, metavar="REGEX", help="Follow no link that matches. Repeatable."
    )
    @click.option(
        "--strip-param",
        multiple=True,
        metavar="NAME",
        help="Remove this parameter from links, as well as utm_* and the like. Repeatable.",
    )
    @click.option(
        "--continuous/--no-continuous", default=None, help="Keep running, and revisit pages."
    )
    @click.option("--render/--no-render", default=None, help="Run each page's scripts in Chromium.")
    @click.option(
        "--wait-for", metavar="SELECTOR", help="With --render, wait until an element matches."
    )
    @click.option(
        "--scroll/--no-scroll", default=None, help="With --render, scroll each page to its end."
    )
    @click.option(
        "--check-links/--no-check-links",
        default=None,
        help="Also check links that are not followed, images, scripts, styles and #anchors.",
    )
    @click.option(
        "--pages",
        metavar="PLACE",
        help="A folder, or an s3://, gs:// or az:// URL, for records.  [default: DIR/pages]",
    )
    @click.option(
        "--accept",
        multiple=True,
        metavar="STATUS",
        help="With --check-links, an answer that is not broken: 403, or 500-599. Repeatable.",
    )
    @click.option("--warc/--no-warc", default=None, help="Also write WARC files.")
    @content_options
    @click.option(
        "--parser",
        metavar="MODULE:CLASS",
        help="Your subclass of ParserBolt, from the current folder.",
    )
    @click.option(
        "--fetcher", metavar="MODULE:CLASS", help="Your subclass of FetcherBolt, likewise."
    )
    @click.option(
        "--indexer", metavar="MODULE:CLASS", help="Your subclass of IndexerBolt, likewise."
    )
    @click.option(
        "--user",
        envvar="FRONTIERBOLT_USER",
        show_envvar=True,
        metavar="USER:PASSWORD",
        help="For Basic, Digest or --login. It is sent only to the seeds' origins.",
    )
    @click.option(
        "--login", metavar="URL", help="Log in with this page's form, as often as is needed."
    )
    @click.option(
        "--header",
        type=_OnePerLine(),
        multiple=True,
        envvar="FRONTIERBOLT_HEADER",
        show_envvar=True,
        metavar="'NAME: VALUE'",
        help="A header, sent only to the seeds' origins. Repeatable.",
    )
    @click.option(
        "--cookies", metavar="FILE", help="Start with the cookies in a Netscape cookie file."
    )
    @click.option(
        "--proxy",
        envvar="FRONTIERBOLT_PROXY",
        show_envvar=True,
        metavar="URL",
        help="An HTTP or SOCKS proxy, such as http://proxy:3128.",
    )
    @click.option("--cacert", metavar="FILE", help="More certificate authorities to trust.")
    @click.option(
        "--frontier",
        metavar="HOST:PORT",
        help="A running URLFrontier, instead of the embedded one. Separate nodes with commas.",
    )
    @click.option("--crawl-id", metavar="ID", help="Which of its crawls.  [default: DEFAULT]")
    @settings_options
    @functools.wraps(callback)
    def with_target(directory: Path, layers: list[Layer], **rest: Any) -> Any:
        flags = {name: rest.pop(name) for name in SETTING_KEYS if name in rest}
        options = {name: value for name, value in flags.items() if value != ()}
        given = option_layers(options, spell=lambda name: f"--{name.replace('_', '-')}")
        target = Target(directory, [*layers, *given])
        target_flags.set(target.flags)
        return callback(target=target, **rest)

    return with_target
