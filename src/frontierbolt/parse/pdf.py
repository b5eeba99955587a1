"""Reads the title and text of a PDF with PDFium, which the extra `pdf` installs."""

import functools
import importlib.util
import time
from contextlib import closing
from dataclasses import dataclass

from frontierbolt.parse.child import call_in_child
from frontierbolt.parse.errors import PageError

MAX_PDF_BYTES = 100 * 2**20
_MAX_TITLE_CHARACTERS = 1000
_MEBIBYTES = 1024


@dataclass(frozen=True)
class PdfText:
    title: str | None
    text: str  # on one line, like the text of an HTML page
    truncated: bool  # some of the text was not read


@functools.cache
def can_read_pdf() -> bool:
    """Return whether the extra `pdf` is installed."""
    return importlib.util.find_spec("pypdfium2") is not None


def read_pdf(content: bytes, *, max_characters: int = 5_000_000, seconds: float = 5) -> PdfText:
    """Return the title and text of a PDF. Check `can_read_pdf` first.

    The text is truncated at `max_characters`, or after the page that uses up `seconds` of CPU time.
    Raise PageError if the file cannot be opened, or if that page lasts until twice `seconds`.
    """
    if len(content) > MAX_PDF_BYTES:
        raise PageError(f"the PDF is larger than {MAX_PDF_BYTES // 2**20} MiB")
    read = functools.partial(_read, content, max_characters, seconds)
    return call_in_child(read, "reading the PDF", seconds=2 * seconds, mebibytes=_MEBIBYTES)


def _read(content: bytes, max_characters: int, seconds: float) -> PdfText:
    import pypdfium2

    deadline = time.process_time() + seconds
    texts: list[str] = []
    characters = 0
    with pypdfium2.PdfDocument(content) as document:
        for number in range(len(document)):
            try:
                with closing(document[number]) as page:
                    text = page.get_textpage().get_text_range()
            except pypdfium2.PdfiumError:  # a damaged page: the others may be readable
                continue
            texts.append(_one_line(text))
            characters += len(texts[-1])
            if characters > max_characters or time.process_time() > deadline:
                break
        if not texts:
            raise PageError("the PDF has no page that can be read")
        text = " ".join(filter(None, texts))
        truncated = len(texts) < len(document) or len(text) > max_characters
        try:
            title = _one_line(document.get_metadata_value("Title"))
        except UnicodeDecodeError:
            title = ""
    return PdfText(title[:_MAX_TITLE_CHARACTERS] or None, text[:max_characters], truncated)


def _one_line(text: str) -> str:
    # PDFium puts U+FFFE where a hyphen splits a word between two lines.
    return " ".join(text.replace("\ufffe", "").replace("\0", "").split())
