"""The package as a user gets it: built, installed into a fresh environment, and run elsewhere."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    """Run a command in the environment of a user who has activated nothing."""
    path = [each for each in os.get_exec_path() if not Path(each, "streamparse_run").exists()]
    env = os.environ | {"PATH": os.pathsep.join(path), "LEIN_ROOT": "yes"}
    env.pop("PYTHONPATH", None)
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def find_python(version):
    """The first `python3.x` that runs: a version manager leaves shims that do not."""
    name = f"python{version}"
    for folder in [Path(sys.base_prefix, "bin"), *map(Path, os.get_exec_path())]:
        if (folder / name).is_file():
            probe = subprocess.run([folder / name, "-c", "import ensurepip"], capture_output=True)
            if probe.returncode == 0:
                return folder / name
    pytest.fail(f"{name} is not on PATH; `micromamba create -p DIR python={version}` gets one")


def install(version, requirement, folder, *pins):
    """Return the `bin` folder of a new virtual environment."""
    run(find_python(version), "-m", "venv", "venv", cwd=folder)
    run(folder / "venv/bin/pip", "install", "--no-compile", requirement, *pins, cwd=folder)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as a repository of its own, without what earlier builds have left in it."""
    copy = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    run("git", *identity, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the sdist, so a file that is missing there is missing here."""
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", dist, repository, cwd=dist)
    assert len(list(dist.glob("frontierbolt-*.tar.gz"))) == 1
    (built,) = dist.glob("frontierbolt-*-py3-none-any.whl")
    return built


def test_the_wheel_holds_the_whole_library_and_nothing_else(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}

    library = run("git", "ls-files", "frontierbolt", cwd=repository / "src").splitlines()
    assert shipped == set(library)
    assert "frontierbolt/py.typed" in shipped


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_crawls_the_demo(source, version, wheel, repository, tmp_path):
    requirement = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    programs = install(version, requirement, tmp_path)

    run(programs / "frontierbolt", "crawl", "--demo", "--dir", "demo", cwd=tmp_path)

    lines = [line for file in tmp_path.glob("demo/pages/*.jsonl") for line in file.open()]
    fetched = [page for page in map(json.loads, lines) if page["status"] == "FETCHED"]
    known = run(programs / "frontierbolt", "list", "--dir", "demo", cwd=tmp_path).split()
    assert len(fetched) > 10
    assert {json.loads(line)["url"] for line in lines} == set(known)
    where = "import frontierbolt; print(frontierbolt.__file__)"
    assert Path(run(programs / "python", "-c", where, cwd=tmp_path)).is_relative_to(tmp_path)


def test_the_extra_makes_sparse_work_where_a_venv_has_no_setuptools(wheel, repository, tmp_path):
    programs = install("3.13", f"{wheel}[sparse]", tmp_path)
    project = shutil.copytree(repository / "examples/own-fetcher", tmp_path / "project")

    run(programs / "sparse", "jar", "--simple_jar", cwd=project)

    (jar,) = project.glob("_build/*.jar")
    with zipfile.ZipFile(jar) as archive:
        assert "resources/bolts/fetcher.py" in archive.namelist()


def lower_bounds():
    """Pin each library of the package and of its `all` extra to the oldest version allowed."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    optional = [line for name in Requirement(*extras["all"]).extras for line in extras[name]]
    for requirement in map(Requirement, project["dependencies"] + optional):
        (oldest,) = (s.version for s in requirement.specifier if s.operator in (">=", "=="))
        yield f"{requirement.name}=={oldest}"


def test_the_oldest_allowed_libraries_work(wheel, repository, tmp_path):
    tools = "pytest", "pytest-timeout", "hypothesis"
    programs = install("3.11", wheel, tmp_path, *lower_bounds(), *tools)

    run(programs / "frontierbolt", "crawl", "--demo", "--dir", "demo", "--warc", cwd=tmp_path)
    run(programs / "frontierbolt", "export", "--dir", "demo", "-o", "demo.parquet", cwd=tmp_path)

    assert len(run(programs / "frontierbolt", "list", "--dir", "demo", cwd=tmp_path).split()) > 10
    tests = [f"tests/parse/test_{name}.py" for name in ("conformance", "listings", "pdf")]
    run(programs / "pytest", *tests, cwd=repository)
