"""The libraries that travel in a jar, at the versions that are installed here."""

import platform
import subprocess
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, Self

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.cluster.modules import files_in

# They are large, and only commands use them: ours fetch Storm, and streamparse's use SSH.
_NOT_FOR_WORKERS = {"cjdk", "jgo", "fabric39", "cython"}
_EXTRAS_NOT_FOR_WORKERS = {"all", "dev", "sparse", "parquet", "browser"}
_GLIBC = 28  # wheels for another platform may need up to glibc 2.28, which is from 2018


class Platform(NamedTuple):
    system: str
    machine: str
    python: str  # such as 3.12

    @classmethod
    def named(cls, name: str) -> Self:
        """Return the platform with a name such as linux-x86_64-py3.12. No name is this machine."""
        system, machine, python = (name or cls._this_name()).split("-")
        return cls(system, machine, python.removeprefix("py"))

    def __str__(self) -> str:
        return f"{self.system}-{self.machine}-py{self.python}"

    @property
    def is_this_machine(self) -> bool:
        return str(self) == self._this_name()

    @property
    def markers(self) -> dict[str, str]:
        """The values by which a requirement's marker tells it from this machine."""
        if self.is_this_machine:
            return {}
        return {
            "sys_platform": self.system,
            "platform_system": self.system.title(),
            "platform_machine": self.machine,
            "python_version": self.python,
            "python_full_version": f"{self.python}.0",
        }

    @staticmethod
    def _this_name() -> str:
        return f"{sys.platform}-{platform.machine()}-py{sys.version_info[0]}.{sys.version_info[1]}"


def distributions_for(
    target: Platform, names: Iterable[str], extras: Iterable[str] = ()
) -> list[metadata.Distribution]:
    """Return `names`, and all that they and frontierbolt require.

    Of frontierbolt's extras, that means `extras` and every other installed one that workers use.
    """
    own = metadata.distribution("frontierbolt")
    optional = set(own.metadata.get_all("Provides-Extra") or ()) - _EXTRAS_NOT_FOR_WORKERS
    waiting = [Requirement(name) for name in names if canonicalize_name(name) != "frontierbolt"]
    waiting = [each for each in waiting if canonicalize_name(each.name) not in _NOT_FOR_WORKERS]
    waiting += _required(own, "", target)
    waiting += [each for extra in extras for each in _required(own, extra, target)]
    for extra in optional:
        waiting += [each for each in _required(own, extra, target) if _is_installed(each.name)]

    found: dict[str, metadata.Distribution] = {}
    seen: set[tuple[str, str]] = set()
    while waiting:
        requirement = waiting.pop()
        if (name := canonicalize_name(requirement.name)) == "frontierbolt":
            continue
        if name not in found and not _is_installed(name):
            raise FrontierboltError(
                f"the workers need {name}, which is not installed here: pip install {name}"
            )
        if name not in found:
            found[name] = metadata.distribution(name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += _required(found[name], extra, target)
    return [found[name] for name in sorted(found)]


def library_files(
    distributions: Iterable[metadata.Distribution], target: Platform, scratch: Path
) -> dict[str, Path]:
    """Return the files of frontierbolt and `distributions`, by their paths in site-packages.

    Only compiled distributions for another platform are downloaded, into `scratch`.
    """
    package = Path(__file__).parents[2]
    files = {path.relative_to(package.parent).as_posix(): path for path in files_in(package)}
    files |= _installed_files(metadata.distribution("frontierbolt"), only="METADATA")
    compiled = []
    for each in distributions:
        if target.is_this_machine or "-none-any" in (each.read_text("WHEEL") or ""):
            files |= _installed_files(each)
        else:
            compiled.append(f"{each.name}=={each.version}")
    if compiled:
        _download(compiled, target, scratch)
        downloaded = (path for path in scratch.rglob("*") if path.is_file())
        files |= {path.relative_to(scratch).as_posix(): path for path in downloaded}
    return files


def _required(
    distribution: metadata.Distribution, extra: str, target: Platform
) -> Iterator[Requirement]:
    for requirement in map(Requirement, distribution.requires or ()):
        marker = requirement.marker
        applies = marker is None or marker.evaluate(target.markers | {"extra": extra})
        if applies and canonicalize_name(requirement.name) not in _NOT_FOR_WORKERS:
            yield requirement


def _is_installed(name: str) -> bool:
    return any(metadata.distributions(name=name))


def _installed_files(distribution: metadata.Distribution, only: str = "*") -> dict[str, Path]:
    if distribution.files is None:
        raise FrontierboltError(
            f"cannot put {distribution.name} in the jar, since its installer did not list its "
            "files: install frontierbolt with pip, in a virtual environment"
        )
    return {
        file.as_posix(): path
        for file in distribution.files
        # direct_url.json may hold the login of a private index.
        if file.match(only) and file.suffix != ".pyc" and file.name != "direct_url.json"
        if ".." not in file.parts and (path := Path(file.locate())).is_file()
    }


def _download(pins: list[str], target: Platform, folder: Path) -> None:
    tags = [*(f"manylinux_2_{minor}" for minor in range(_GLIBC, 4, -1)), "manylinux2014"]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["--no-deps", "--no-compile", "--only-binary=:all:", f"--target={folder}"]
    command += [f"--python-version={target.python}"]
    command += [f"--platform={tag}_{target.machine}" for tag in tags]
    result = subprocess.run([*command, *pins], capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise FrontierboltError(f"pip cannot download the libraries for {target}: {cause}")
