"""The shell scripts that start a jar's Python components on a worker.

Storm runs a component as one program with one argument, in the jar's `resources` folder. The checks
are in shell, so that they also work where Python is missing or old.
"""

import shlex
from collections.abc import Iterable, Mapping

from frontierbolt.storm.cluster.libraries import Platform
from frontierbolt.storm.component import CRASH_PREFIX

OWN_FOLDER = "_frontierbolt"
LIBRARIES = f"{OWN_FOLDER}/lib"
SETUP = f"{OWN_FOLDER}/setup.sh"

_PRINT_PLATFORM = (
    "import platform, sys; "
    'print("%s-%s-py%d.%d" % ((sys.platform, platform.machine()) + sys.version_info[:2]))'
)


def setup_script(
    target: Platform, python: str, programs: Iterable[str], required_files: Mapping[str, str]
) -> str:
    """Return the script that checks the worker, and sets `python` and its search path.

    `required_files` has the error for each file that is missing. `programs` get their run bits
    back, which Storm drops as it unpacks the jar.
    """
    names = [python] if python else [f"python{target.python}", "python3"]
    remedy = f"Install Python {target.python} there, or give its path with --python"
    missing = f"the worker has no {' or '.join(names)}. {remedy}"
    lines = [
        f'fail() {{ printf "%s\\n" "{CRASH_PREFIX}$1" >&2; exit 1; }}',
        f"python=$({' || '.join(f'command -v {shlex.quote(name)}' for name in names)})",
        f'[ -x "$python" ] || fail {shlex.quote(missing)}',
        f'found=$("$python" -S -c {shlex.quote(_PRINT_PLATFORM)})',
        f'[ "$found" = {target} ] || fail "the jar is for {target}, but $python on the worker is '
        f"${{found:-broken}}. {remedy}. For another Python from 3.11 on, or another processor, "
        "submit with --platform and the name of the worker's\"",
        *(
            f"[ -e {shlex.quote(path)} ] || fail {shlex.quote(error)}"
            for path, error in required_files.items()
        ),
        *(f"chmod +x {shlex.quote(f'./{path}')} 2>/dev/null" for path in programs),
        f'export PYTHONPATH="$PWD:$PWD/{LIBRARIES}${{PYTHONPATH:+:$PYTHONPATH}}"',
    ]
    return "".join(f"{line}\n" for line in lines)


def component_script(class_name: str) -> str:
    """Return the script for one class. With -S, no library of the worker's own is used."""
    command = f"-S -m frontierbolt.storm.task {shlex.quote(class_name)}"
    return f'. ./{SETUP}\nexec "$python" {command}\n'
