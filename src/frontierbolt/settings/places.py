"""Where files are kept. A place is a folder, or a bucket's URL such as `s3://bucket/crawl`."""

import os
import re
from pathlib import Path

_BUCKET = re.compile(r"(s3|gs|az)://[A-Za-z0-9][\w.-]*(/(?!\.\.?(/|$))[^/?#\x00-\x1f]+)*/?")
_URL = re.compile(r"\s*[A-Za-z][\w+.-]+:[/\\]")  # with one slash, if it has been through `Path`


def is_bucket(place: str | Path) -> bool:
    return isinstance(place, str) and bool(_BUCKET.fullmatch(place))


def check_spelling(place: str) -> None:
    if _URL.match(place) and not is_bucket(place):
        raise ValueError(
            "a folder, or s3://, gs:// or az:// followed by BUCKET/PATH, with no credentials"
        )


def absolute(place: str | Path) -> str:
    """Return the place as a process in any other folder would name it."""
    return str(place).rstrip("/") if is_bucket(place) else str(Path(place).expanduser().absolute())


def cache_dir() -> Path:
    """Return the user's folder for files that can be fetched or built again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "frontierbolt"
