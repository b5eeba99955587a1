"""The parts of local mode that need no JVM."""

import io
import json
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import psutil
import pytest

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.local import jars, java
from frontierbolt.storm.local.log import StormLog
from support.crawls import is_alive, until


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "on path" / "bin"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(java, "_SYSTEM_JAVAS", ())


def install_java(home, version):
    path = home / "bin" / "java"
    path.parent.mkdir(parents=True)
    banner = f'Picked up JAVA_TOOL_OPTIONS: -Xmx1g\nopenjdk version "{version}" 2025-01-01'
    path.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(("version", "used"), [("1.8.0_402", 0), ("11.0.2", 0), ("17", 1)])
def test_java_home_is_passed_over_if_too_old(bare_machine, tmp_path, monkeypatch, version, used):
    paths = [install_java(tmp_path / "on path", "21.0.1"), install_java(tmp_path / "home", version)]
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    assert java.find_java().path == paths[used]


def test_a_missing_java_is_downloaded_once(bare_machine, tmp_path, monkeypatch):
    downloads, notices = [], []

    def java_home(**wanted):
        downloads.append(wanted)
        return install_java(tmp_path / "download", "21.0.1").parents[1]

    monkeypatch.setattr("cjdk.java_home", java_home)
    assert java.find_java(notices.append) == java.find_java(notices.append)
    assert len(downloads) == len(notices) == 1


def test_a_failed_download_says_what_to_install(bare_machine, monkeypatch):
    def java_home(**_):
        raise OSError("no route to host")

    monkeypatch.setattr("cjdk.java_home", java_home)
    with pytest.raises(FrontierboltError, match=r"(?s)Java 17.*no route to host.*apt install"):
        java.find_java()


def test_jars_are_fetched_again_only_if_torn_or_gone(bare_machine, tmp_path, monkeypatch):
    jar, downloads = tmp_path / "a.jar", []

    def download():
        if not jar.exists():
            downloads.append(jar)
            with zipfile.ZipFile(jar, "w") as archive:
                archive.writestr("A.class", "")
        return jar

    monkeypatch.setattr("jgo.resolve", lambda _: [SimpleNamespace(resolve=download)])
    jar.write_bytes(b"PK\x03\x04 and there the download was interrupted")
    assert jars.resolve("g:a:1") == jars.resolve("g:a:1") == [jar]
    assert len(downloads) == 1
    jar.unlink()
    assert jars.resolve("g:a:1") == [jar]
    assert len(downloads) == 2


def test_a_child_and_its_descendants_die_when_their_parent_is_killed():
    owner = (
        "from frontierbolt.storm.local.child import ChildProcess\n"
        "ChildProcess(['sh', '-c', 'sleep 600 & echo started; wait']).wait()"
    )
    with psutil.Popen([sys.executable, "-c", owner], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        family = process.children(recursive=True)
        assert len(family) == 3  # the shell, its sleep, and the watcher
        process.kill()
    until(lambda: not any(map(is_alive, family)), "the family's end", 30)


def read_log(tmp_path, *events):
    lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
    log = StormLog(io.BytesIO("\n".join(lines).encode()), tmp_path / "storm.log", lambda _: None)
    log.close()
    return log


BOLT = "org.apache.storm.task.ShellBolt"
DEATH = (
    "Halting process: ShellBolt died. Command: [python], ProcessInfo pid:7, name:parser "
    "exitCode:1, errorString: \njava.lang.RuntimeException: Pipe to subprocess seems to be broken! "
    "No output read.\nSerializer Exception:\n{}\n\tat org.apache.storm.Some.method(Some.java:1)"
)


def test_a_death_is_told_in_pythons_words_and_logged_once(tmp_path):
    error = 'Traceback (most recent call last):\n  File "x.py", line 1\nImportError: no y'
    log = read_log(tmp_path, *[["ERROR", BOLT, DEATH.format(error)]] * 100)
    assert log.cause() == error
    assert (tmp_path / "storm.log").read_text().count("Halting process") == 1


def test_a_silent_death_names_the_component(tmp_path):
    assert "'parser'" in read_log(tmp_path, ["ERROR", BOLT, DEATH.format("")]).cause()


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("", "the process of a bolt was killed, or exited, as it started"),
        ("libfoo.so: not found", "libfoo.so: not found"),
    ],
)
def test_a_death_before_the_handshake_is_put_plainly_unless_it_had_words(tmp_path, said, cause):
    death = (
        "Async loop died!\njava.lang.RuntimeException: Pipe to subprocess seems to be broken! "
        f"No output read.\nSerializer Exception:\n{said}\n\n"
        "\tat org.apache.storm.utils.ShellProcess.launch(ShellProcess.java:90)\n"
        f"\tat {BOLT}.prepare(ShellBolt.java:152)"
    )
    log = read_log(tmp_path, ["ERROR", "org.apache.storm.utils.Utils", death])
    assert log.cause().splitlines()[-1] == cause


def test_a_refused_topology_is_a_death_although_the_jvm_lives(tmp_path):
    log = read_log(tmp_path, 'Exception in thread "main" Invalid', "\tat a.B.c", "Caused by: that")
    assert log.cause().splitlines()[-2:] == [
        'Exception in thread "main" Invalid',
        "Caused by: that",
    ]


@pytest.mark.parametrize(
    "text", ["Halting process: no", "frontierbolt alert: no", "Launched subprocess with pid 1"]
)
def test_what_a_component_logs_is_only_text(tmp_path, text):
    log = read_log(
        tmp_path,
        ["INFO", BOLT, f"ShellLog pid:7, name:parser {text}"],
        ["INFO", "parser", f"{text}\nERROR forged: line"],
    )
    assert (log.fatal, log.alert, log.component_pids) == (None, None, [])
    assert "\nERROR" not in (tmp_path / "storm.log").read_text()
