"""The entry point: finds the subcommand, and turns the way it ends into an exit code."""

import gc
import io
import os
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import NoReturn

import click

from frontierbolt.cli.terminal import discard, note
from frontierbolt.errors import FrontierboltError, SettingsError

# The summaries are here so that `--help` imports no command, and with them neither gRPC nor Storm.
COMMANDS = {
    "crawl": "Crawl from seeds until nothing is left, or resume a crawl.",
    "submit": "Run a crawl on a Storm cluster, or replace it there.",
    "stop": "Let a submitted crawl finish its pages, and end its topology.",
    "inject": "Add seeds to a frontier.",
    "stats": "Count a crawl's URLs, in all or by queue.",
    "health": "Tell whether a crawl is working, and exit with 1 if not.",
    "list": "Print a crawl's URLs.",
    "status": "Tell what happened to one URL, and why.",
    "export": "Write a folder's records as JSON lines, CSV, Parquet or Markdown.",
    "reparse": "Rebuild a folder's records from its WARC files.",
    "compact": "Drop old visits from a crawl's records, and merge small files.",
    "pause": "Stop a frontier from handing out URLs.",
    "resume": "Undo a pause.",
    "requeue": "Make URLs due again: errors, all, or those that you name.",
    "forget": "Drop a host's waiting URLs, and keep it out.",
    "wait": "Block until a crawl is finished.",
    "config": "Print the settings in force and where each came from.",
    "serve": "Run the embedded frontier alone.",
    "run": "Run any streamparse topology in Storm's local mode.",
}

DONE, FAILED, WRONG_USAGE, INTERRUPTED = 0, 1, 2, 130


class LazyGroup(click.Group):
    """Imports a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if close := get_close_matches(cmd_name, COMMANDS, n=1):
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {close[0]!r}?")
            return None
        command: click.Command = import_module(f"frontierbolt.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="frontierbolt", message="%(package)s %(version)s")
def frontierbolt() -> None:
    """Crawl the web in Python, on Apache Storm and URLFrontier.

    To see it work, run: frontierbolt crawl --demo
    """


def main() -> NoReturn:
    gc.set_threshold(20_000)  # the default slows a command's imports by a tenth
    # gRPC's own log lines would hide the one line that says what is wrong.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a title that the locale lacks
    sys.exit(_run(sys.argv[1:]))


def _run(arguments: list[str]) -> int:
    # click's own `main` would report Ctrl-C and a closed pipe as exit code 1.
    try:
        try:
            with frontierbolt.make_context("frontierbolt", arguments) as context:
                frontierbolt.invoke(context)
        finally:
            sys.stdout.flush()
    except click.exceptions.Exit as request:
        return request.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return WRONG_USAGE
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "frontierbolt"
        return _fail(f"{error.format_message()} (see '{path} --help')", WRONG_USAGE)
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except SettingsError as error:
        return _fail(str(error), WRONG_USAGE)
    except FrontierboltError as error:
        return _fail(str(error), FAILED)
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:  # `list | head`: the reader has all that it wants
        discard(sys.stdout)
    except OSError as error:
        discard(sys.stdout)
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}" if error.filename else cause, FAILED)
    except Exception as error:
        if os.environ.get("FRONTIERBOLT_DEBUG"):
            raise
        return _fail(f"unexpected {error!r} (FRONTIERBOLT_DEBUG=1 shows where)", FAILED)
    return DONE


def _fail(message: str, code: int) -> int:
    # A component's traceback, which `crawl` passes on, is the one message with several lines.
    for line in f"frontierbolt: {message}".split("\n"):
        note(line)
    return code
