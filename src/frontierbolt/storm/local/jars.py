"""Storm's jars, fetched once from Maven Central into the usual local repository."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.local.cache import cache_dir, filling_cache

if TYPE_CHECKING:
    from jgo.maven import Artifact

STORM_VERSION = "2.8.3"


def storm_jars(notify: Callable[[str], None] = lambda _: None) -> list[Path]:
    """Return the class path of `storm-server` and its dependencies, then of `flux-core`."""
    notice = f"Fetching Apache Storm {STORM_VERSION} from Maven Central (140 MB, once)"
    server = resolve(f"org.apache.storm:storm-server:{STORM_VERSION}", lambda: notify(notice))
    # Flux is a shaded jar, so what it depends on is inside it.
    return [*server, *resolve(f"org.apache.storm:flux-core:{STORM_VERSION}", alone=True)]


def resolve(
    coordinates: str, before_fetching: Callable[[], None] = lambda: None, *, alone: bool = False
) -> list[Path]:
    """Return the jar of GROUP:ARTIFACT:VERSION and, unless `alone`, those of its dependencies."""
    listing = cache_dir() / f"{coordinates.replace(':', '_')}{'.jar' if alone else '.jars'}.txt"
    if jars := _listed(listing):
        return jars
    with filling_cache():
        if jars := _listed(listing):  # another process was fetching them
            return jars
        before_fetching()
        try:
            jars = [_whole_jar(artifact) for artifact in _artifacts(coordinates, alone)]
        except Exception as error:  # jgo has no error class of its own
            raise FrontierboltError(
                f"cannot fetch {coordinates} from Maven Central: {error}\n"
                "Check the connection (HTTPS_PROXY is honoured) and run the command again"
            ) from error
        draft = listing.with_suffix(".tmp")
        draft.write_text("".join(f"{jar}\n" for jar in jars))
        draft.replace(listing)
        return jars


def _listed(listing: Path) -> list[Path]:
    """Return the jars named in the file, or none if any of them has gone."""
    try:
        jars = [Path(line) for line in listing.read_text().splitlines()]
    except OSError:
        return []
    return jars if all(jar.is_file() for jar in jars) else []


def _artifacts(coordinates: str, alone: bool) -> list["Artifact"]:
    import jgo.maven  # slow to import, and needed once

    if not alone:
        return jgo.resolve(coordinates)
    group, name, version = coordinates.split(":")
    return [jgo.maven.MavenContext().project(group, name).at_version(version).artifact()]


def _whole_jar(artifact: "Artifact") -> Path:
    # jgo downloads in place, and would reuse the partial file of an interrupted download.
    jar = artifact.resolve()
    if not zipfile.is_zipfile(jar):
        jar.unlink()
        jar = artifact.resolve()
    return jar
