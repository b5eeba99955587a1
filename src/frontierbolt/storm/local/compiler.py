"""Compiles Java with Eclipse's compiler, which needs only a JRE."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.local.cache import cache_dir
from frontierbolt.storm.local.jars import resolve, storm_jars
from frontierbolt.storm.local.java import Java, find_java
from frontierbolt.storm.serializer import SOURCE_FOLDER

_COMPILER = "org.eclipse.jdt:ecj:3.43.0"


def serializer_jar(notify: Callable[[str], None], java: Java | None = None) -> Path | None:
    """Return our serializer's classes, or None if this machine cannot compile them."""
    try:
        sources = sorted(SOURCE_FOLDER.rglob("*.java"))
        return compiled_jar(java or find_java(notify), sources, storm_jars(notify))
    except FrontierboltError as error:  # for example offline, with Storm's jars already here
        notify(f"Using Storm's own serializer, which is slower: {error}")
        return None


def compiled_jar(java: Java, sources: Sequence[Path], class_path: Sequence[Path]) -> Path:
    """Return a jar of the sources' classes, which is built once and then kept in the cache."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    jar = cache_dir() / f"{sources[0].stem}-{digest[:16]}.jar"
    if not jar.exists():
        (compiler,) = resolve(_COMPILER, alone=True)
        with tempfile.TemporaryDirectory(dir=jar.parent) as folder:
            classes = f"{folder}/classes"
            options = ["-17", "-proc:none", "-nowarn", "-encoding", "UTF-8", "-d", classes]
            options += ["-cp", os.pathsep.join(map(str, class_path))]
            command = [str(java.path), "-jar", str(compiler), *options, *map(str, sources)]
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if result.returncode != 0:
                raise FrontierboltError(f"cannot compile {sources[0].name}: {result.stderr}")
            Path(shutil.make_archive(classes, "zip", classes)).replace(jar)
    return jar
