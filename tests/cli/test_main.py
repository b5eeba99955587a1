"""What every command has in common: help, exit codes, and errors of one line."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from frontierbolt.cli.main import COMMANDS, frontierbolt
from support.commands import (
    at,
    dead_address,
    make_folder,
    record,
    run,
    running,
    start,
)


def test_help_lists_every_command_and_loads_none():
    command = [sys.executable, "-X", "importtime", "-m", "frontierbolt", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"grpc", "streamparse", "pycurl", "rich", "ruamel.yaml"}
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_help(name):
    assert CliRunner().invoke(frontierbolt, [name, "--help"]).exit_code == 0
    command = frontierbolt.get_command(None, name)
    assert command.help
    assert all(p.help or p.hidden for p in command.params if p.param_type_name == "option")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["stat"], 2, "Did you mean 'stats'?"),
        (["list", "--state", "x"], 2, "frontierbolt list --help"),
        (["stats", "--frontier", "a:b:c"], 2, "HOST:PORT"),
        (["stats", "--config", "absent.yaml"], 2, "cannot read absent.yaml"),
        (["inject", "absent.txt"], 2, "cannot read absent.txt"),
        (["stats"], 1, "there is no crawl in crawl"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing_behind(tmp_path, arguments, code, message):
    result = run(*arguments, cwd=tmp_path, code=code)
    (line,) = result.stderr.splitlines()
    assert message in line
    assert result.stdout == ""
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command", ["stats", "stats --watch", "list", "status a.test", "pause", "wait", "inject -"]
)
def test_an_unreachable_frontier_is_one_line_with_its_address(command):
    with dead_address() as address:
        result = run(*command.split(), "--frontier", address, code=1)
    assert (
        result.stderr
        == f"frontierbolt: cannot reach the frontier at {address}: connection refused\n"
    )


@pytest.mark.timeout(30)
def test_so_is_a_frontier_that_says_nothing():
    with dead_address(listening=True) as address:
        (line,) = run("stats", "--frontier", address, code=1).stderr.splitlines()
    assert address in line


def test_a_closed_pipe_is_quiet(tmp_path):
    make_folder(tmp_path, [record(f"http://a.test/{n}", text="x" * 9000) for n in range(100)])
    with running("export", "--dir", tmp_path) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, "")


def test_a_full_disk_is_not(embedded_frontier):
    embedded_frontier.discover("http://a.test/")
    with (
        Path("/dev/full").open("w") as full,
        start("list", *at(embedded_frontier), stdout=full) as process,
    ):
        assert process.stderr.read() == "frontierbolt: No space left on device\n"
        assert process.wait() == 1


def test_ctrl_c_exits_130(embedded_frontier):
    with running("stats", "--watch", *at(embedded_frontier)) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "")
