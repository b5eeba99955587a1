"""Writes a Markdown file for each page.

A file's name depends only on its URL, and ends in a hash of it. So no two pages share a file, even
where letter case is ignored, and a later export replaces only a page's own file. There are no
subfolders, so no URL or symbolic link can lead out of the folder.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from frontierbolt.records.export import as_json
from frontierbolt.schema import Record

_MAX_WORDS_BYTES = 110  # some encrypted file systems allow only 143 bytes in a name
_HASH_DIGITS = 20
_OUR_NAME = re.compile(rf".+-[0-9a-f]{{{_HASH_DIGITS}}}\.md")
_FRONT_MATTER = re.compile(rb'---\r?\nurl: (".*")\r?\n')
# YAML allows these only as escapes. Some readers check the whole file, and a terminal obeys ESC.
_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_MAX_HEAD_BYTES = 64 * 1024


@dataclass
class MarkdownCounts:
    written: int = 0
    as_text: int = 0  # of those, the files that hold `text` because there was no `markdown`
    removed: int = 0


def write_markdown_files(
    records: Iterable[Record],
    folder: Path,
    fields: Iterable[str],
    is_gone: Callable[[str], bool] = lambda url: False,
) -> MarkdownCounts:
    """Write each page that has content, below its URL, its title and these other `fields`.

    Then remove the files that an earlier export wrote for URLs that are gone. Nothing in the
    folder changes until every file has been written.
    """
    names = [name for name in dict.fromkeys(["url", "title", *fields]) if name != "markdown"]
    counts = MarkdownCounts()
    with _drafts_in(folder) as drafts:
        for record in records:
            has_markdown = isinstance(record.get("markdown"), str)
            content = record["markdown"] if has_markdown else record.get("text")
            if content is None:
                continue
            front_matter = "".join(f"{name}: {as_json(record.get(name))}\n" for name in names)
            front_matter = _NOT_TEXT.sub(lambda match: f"\\u{ord(match[0]):04x}", front_matter)
            content = _NOT_TEXT.sub(lambda match: "\n" if match[0].isspace() else "\ufffd", content)
            draft = drafts / file_name(record["url"])
            draft.write_bytes(f"---\n{front_matter}---\n\n{content}\n".encode())
            counts.written += 1
            counts.as_text += not has_markdown
        written = {draft.name for draft in drafts.iterdir()}
        for name in written:
            (drafts / name).replace(folder / name)  # this replaces a link, and not its target
        for name in {path.name for path in folder.iterdir()} - written:
            if (url := _url_written_to(folder / name)) and is_gone(url):
                (folder / name).unlink()
                counts.removed += 1
    return counts


@contextmanager
def _drafts_in(folder: Path) -> Iterator[Path]:
    """Yield an empty hidden folder, once no other export is using it."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts = folder / ".frontierbolt-drafts"
    lock = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(drafts, ignore_errors=True)  # left by an export that was killed
        drafts.mkdir()
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
    finally:
        os.close(lock)


def _url_written_to(path: Path) -> str | None:
    """Return the URL of a file that an export wrote: one whose front matter gives its own name."""
    if _OUR_NAME.fullmatch(path.name) and path.is_file() and not path.is_symlink():
        with suppress(OSError, ValueError), path.open("rb") as file:
            match = _FRONT_MATTER.match(file.read(_MAX_HEAD_BYTES))
            if match and file_name(url := json.loads(match[1])) == path.name:
                return str(url)
    return None


def file_name(url: str) -> str:
    words = "-".join(re.findall(r"\w+", unquote(url.partition("://")[2]).lower()))
    start = words.encode()[:_MAX_WORDS_BYTES].decode(errors="ignore") or "page"
    return f"{start}-{hashlib.sha256(url.encode()).hexdigest()[:_HASH_DIGITS]}.md"
