"""Compiles Java with Eclipse's compiler, which needs only a JRE."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.local.cache import cache_dir
from frontierbolt.storm.local.jars import resolve
from frontierbolt.storm.local.java import Java

_COMPILER = "org.eclipse.jdt:ecj:3.43.0"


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
