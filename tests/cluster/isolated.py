"""Run the cluster tests in a private network namespace. Arguments go to pytest.

Nimbus and the workers listen on every interface, and Nimbus runs any code that it is sent. The
namespace has no way out either, so whatever must be downloaded is downloaded first.
The workers' machines are further namespaces inside it: see tests/support/machines.py.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from frontierbolt.storm.local.jars import storm_jars
from frontierbolt.storm.local.java import find_java

ROOT = Path(__file__).parents[2]
VIRTUALENVS = "FRONTIERBOLT_TEST_VIRTUALENVS"


def namespace_prefix():
    """The words that put a command in a namespace of its own, or None if this system cannot."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    bring_up_loopback = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"'
    prefix = ["unshare", "--net", *as_root, "sh", "-c", bring_up_loopback, "sh"]
    try:
        subprocess.run([*prefix, "true"], check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return prefix


def make_worker_virtualenv(folder):
    """What `sparse submit` does over SSH on a real worker."""
    print("Installing virtualenvs/crawl.txt for the workers")
    venv.create(folder, with_pip=True, symlinks=True)
    install = [folder / "bin/pip", "install", "--quiet", "-r", ROOT / "virtualenvs/crawl.txt"]
    subprocess.run(install, check=True)


def main():
    prefix = namespace_prefix()
    if prefix is None:
        return "Nothing was tested: a network namespace takes Linux, unshare and ip."
    find_java(print)
    storm_jars(print)
    # Compiling downloads Storm's client and Clojure, and with this profile not what a REPL needs.
    compile_java = ["lein", "with-profile", "provided", "do", "clean,", "javac"]
    subprocess.run(compile_java, cwd=ROOT, env=os.environ | {"LEIN_ROOT": "1"}, check=True)
    with tempfile.TemporaryDirectory() as virtualenvs:
        if VIRTUALENVS not in os.environ:  # name a folder with a `crawl` in it to save the wait
            make_worker_virtualenv(Path(virtualenvs, "crawl"))
            os.environ[VIRTUALENVS] = virtualenvs
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "-m",
            "cluster and not faults",
            "tests/cluster",
            *sys.argv[1:],
        ]
        return subprocess.run([*prefix, *pytest], cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
