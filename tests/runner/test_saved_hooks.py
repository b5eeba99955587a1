"""A script's hooks, saved in a folder and loaded by a process that knows nothing of the script."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import functools, sys
from pathlib import Path
import helper
from frontierbolt.api.pickled import pickle_hooks
from frontierbolt.runner import saved_hooks
from frontierbolt.runner.folder import CrawlFolder

COLOURS = {"red", "green", "blue", "black", "white", "grey"}

@functools.cache
def factorial(number):
    return number * factorial(number - 1) if number else 1

def extract(word):
    return helper.shout(word), word in COLOURS, word in {"a", "b", "c", "d", "e"}, factorial(4)

named, sources = pickle_hooks({"extract": extract})
saved_hooks.save(CrawlFolder(Path(sys.argv[1])), sources)
print(named["extract"])
"""
LOADER = """
import sys
from pathlib import Path
from frontierbolt.hooks import import_named
from frontierbolt.runner import saved_hooks
from frontierbolt.runner.folder import CrawlFolder

saved_hooks.make_importable(CrawlFolder(Path(sys.argv[1])))
print(*import_named("extract", sys.argv[2])("red"))
"""


def python(*arguments, hash_seed="1"):
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True).strip()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "helper.py").write_text("shout = str.upper")
    (project / "script.py").write_text(SCRIPT)
    return project


def test_a_moved_folders_hook_finds_the_scripts_modules_and_cached_functions(project, tmp_path):
    (folder := tmp_path / "first").mkdir()
    name = python(project / "script.py", folder)
    assert python("-c", LOADER, folder.rename(tmp_path / "moved"), name) == "RED True False 24"


def test_a_hook_that_uses_sets_has_the_same_name_in_each_run(project, tmp_path):
    assert len({python(project / "script.py", tmp_path, hash_seed=seed) for seed in "12"}) == 1
