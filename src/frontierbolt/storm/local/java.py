"""Finds a Java that is new enough for Storm."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.local.cache import cache_dir, filling_cache

OLDEST = 17
_SYSTEM_JAVAS = (
    "usr/lib/jvm/*/bin/java",
    "Library/Java/JavaVirtualMachines/*/Contents/Home/bin/java",
    "opt/homebrew/opt/openjdk*/bin/java",
)


@dataclass(frozen=True)
class Java:
    path: Path
    build: str  # all that `java -version` prints


def find_java(notify: Callable[[str], None] = lambda _: None) -> Java:
    """Return a suitable Java from JAVA_HOME, PATH or the usual places, or download one."""
    for path in _candidates():
        if java := _suitable(path):
            return java
    notify(f"Found no Java {OLDEST} or later. Downloading one (about 45 MB, once)")
    try:
        if java := _suitable(_download()):
            return java
        cause = "it does not run on this system"
    except Exception as error:  # cjdk lets its HTTP client's errors through
        cause = str(error)
    raise FrontierboltError(
        f"Storm needs Java {OLDEST} or later. None was found, and a download failed: {cause}\n"
        "Install one, or point JAVA_HOME at one:\n"
        "  Debian, Ubuntu  sudo apt install default-jre-headless\n"
        "  Fedora          sudo dnf install java-latest-openjdk-headless\n"
        "  macOS           brew install openjdk"
    )


def _candidates() -> Iterator[Path]:
    if home := os.environ.get("JAVA_HOME"):
        yield Path(home, "bin", "java")
    if on_path := shutil.which("java"):
        yield Path(on_path)
    for pattern in _SYSTEM_JAVAS:
        yield from sorted(Path("/").glob(pattern))
    yield cache_dir() / "java" / "bin" / "java"


def _suitable(path: Path) -> Java | None:
    try:
        build = subprocess.run(
            [path, "-version"], capture_output=True, check=True, errors="replace", timeout=60
        ).stderr
    except (OSError, subprocess.SubprocessError):
        return None
    version = re.search(r'version "(\d+).*', build, re.DOTALL)  # Java 8 calls itself 1.8
    return Java(path.resolve(), version[0]) if version and int(version[1]) >= OLDEST else None


def _download() -> Path:
    import cjdk  # slow to import, and rarely needed

    with filling_cache():
        home = cjdk.java_home(vendor="temurin-jre", version="21", progress=False)
        link = cache_dir() / "java"
        link.unlink(missing_ok=True)
        link.symlink_to(home)
    return home / "bin" / "java"
