"""Writes a Markdown file for each page.

A file's name depends only on its URL, and ends in a hash of it. So no two pages share a file, even
where letter case is ignored, and a later export replaces only a page's own file. There are no
subfolders, so no URL or symbolic link can lead out of the folder.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from frontierbolt.records.export import as_json
from frontierbolt.records.reading import Record

_MAX_WORDS_BYTES = 110  # some encrypted file systems allow only 143 bytes in a name
_HASH_DIGITS = 20


def write_markdown_files(
    records: Iterable[Record], folder: Path, fields: Iterable[str]
) -> tuple[int, int]:
    """Write each page that has content, below its URL, its title and these other `fields`.

    Return the number of files, and how many of them hold `text` because there was no `markdown`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    names = [name for name in dict.fromkeys(["url", "title", *fields]) if name != "markdown"]
    written = as_text = 0
    for record in records:
        has_markdown = isinstance(record.get("markdown"), str)
        content = record["markdown"] if has_markdown else record.get("text")
        if content is None:
            continue
        front_matter = "".join(f"{name}: {as_json(record.get(name))}\n" for name in names)
        path = folder / file_name(record["url"])
        path.unlink(missing_ok=True)  # if it is a link, its target must not be written
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(f"---\n{front_matter}---\n\n{content}\n")
        written += 1
        as_text += not has_markdown
    return written, as_text


def file_name(url: str) -> str:
    words = "-".join(re.findall(r"\w+", unquote(url.partition("://")[2]).lower()))
    start = words.encode()[:_MAX_WORDS_BYTES].decode(errors="ignore") or "page"
    return f"{start}-{hashlib.sha256(url.encode()).hexdigest()[:_HASH_DIGITS]}.md"
