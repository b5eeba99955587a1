"""Scores Markdown against the true content of sample pages. The tests use it too."""

import gzip
import json
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

_TARGET = re.compile(r"\]\((?:<[^>\n]*>|(?:\\.|\([^()\s]*\)|[^()\s])*)(?: \"[^\n]*?\")?\)")
_FENCE = re.compile(r"^([ >*\d.-]*`{3,})[\w+#-]+$", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^[ >]*\d+\. ", re.MULTILINE)
_HEADING = re.compile(r"^# .*", re.MULTILINE)
_BLOCKS = "p, div, li, dt, dd, td, th, pre, br, h1, h2, h3, h4, h5, h6, table, ul, ol, dl, section"


@dataclass(frozen=True)
class Sample:
    url: str
    markup: str
    text: str  # of the true content
    code: tuple[str, ...] = ()  # its <pre> blocks
    title: str = ""  # its first heading


@dataclass(frozen=True)
class Manual:
    package: str
    folder: str  # in /usr/share
    content: str  # a selector for the true content
    without: str = ""  # a selector for what to leave out of it

    def samples(self, count: int, share: Path = Path("/usr/share"), seed: int = 0) -> list[Sample]:
        """Return the same random pages each time, or none if the manual is not installed."""
        paths = sorted(path for path in (share / self.folder).rglob("*.html") if path.is_file())
        random.Random(seed).shuffle(paths)
        samples = []
        for path in paths:
            sample = self._sample(path)
            if len(sample.text.split()) >= 20:  # not a redirect or a frameset
                samples.append(sample)
            if len(samples) == count:
                break
        return samples

    def _sample(self, path: Path) -> Sample:
        _, markup = html_to_unicode(None, path.read_bytes())
        tree = LexborHTMLParser(markup)
        for node in tree.css(", ".join(filter(None, ["script, style", self.without]))):
            node.decompose(recursive=False)
        for node in tree.css("pre br"):
            node.replace_with("\n")
        parts = tree.css(self.content)
        code = tuple(pre.text() for part in parts for pre in part.css("pre") if pre.text().strip())
        for node in tree.css(_BLOCKS):
            node.insert_before(" ")
            node.insert_after(" ")
        text = " ".join(part.text() for part in parts)
        headings = [node for part in parts for node in part.css("h1, .headertitle > .title")]
        title = headings[0].text() if headings else ""
        return Sample(f"https://manual.example/{path.name}", markup, text, code, title)


_DOXYGEN = ".headertitle, .contents", ".lineno, .ttc"

# The manuals that .ci/run installs come first. Then come Doxygen, rustdoc, Javadoc and MkDocs.
MANUALS = (
    Manual("postgresql-doc-15", "doc/postgresql-doc-15/html", "body", ".navheader, .navfooter"),
    Manual("python3.11-doc", "doc/python3.11/html", "[role=main]"),
    Manual("sqlite3-doc", "doc/sqlite3", "body", "body > .nosearch:first-of-type"),
    Manual("apache2-doc", "doc/apache2-doc/manual/en", "#page-content", ".toplang, .bottomlang"),
    Manual("libusb-1.0-doc", "doc/libusb-1.0-doc", *_DOXYGEN),
    Manual("cargo-doc", "doc/cargo/doc", "#main-content", ".src-line-numbers, .line-numbers"),
    Manual("libcommons-lang3-java-doc", "doc/libcommons-lang3-java/api", "main", ".source-line-no"),
    Manual("mkdocs-doc", "doc/mkdocs/html", "[role=main]"),
    Manual("mkdocs-literate-nav-doc", "doc/mkdocs-literate-nav-doc/html", "article"),
    Manual("libjsoncpp-doc", "doc/libjsoncpp-doc", *_DOXYGEN),
    Manual("git-doc", "doc/git-doc", "body", "#footer"),
    Manual("python-attr-doc", "doc/python-attr-doc/html", "[role=main]"),
    Manual("libglib2.0-doc", "gtk-doc/html/gio", "body", ".navigation, .footer, .listing_lines"),
    Manual("zsh-doc", "doc/zsh-common/html", "body", "table.header, hr + p:has(font)"),
    Manual("nodejs-doc", "doc/nodejs/api", "#apicontent"),
    Manual("gnuplot-doc", "doc/gnuplot/htmldocs", "body", ".navigation"),
    Manual("exim4-doc-html", "doc/exim4-doc-html/spec_html", "#chapter"),
)


def article_samples(folder: Path) -> list[Sample]:
    """Return the pages of a checkout of scrapinghub/article-extraction-benchmark."""
    truth = json.loads((folder / "ground-truth.json").read_bytes())
    return [
        Sample(
            page["url"],
            gzip.decompress((folder / "html" / f"{name}.html.gz").read_bytes()).decode(),
            page["articleBody"],
        )
        for name, page in sorted(truth.items())
    ]


def f1(samples: list[Sample], outputs: list[str]) -> float:
    """Return F1 on four-word shingles, from the mean precision and the mean recall of the pages."""
    precisions, recalls = [], []
    for sample, output in zip(samples, outputs, strict=True):
        true = _shingles(sample.text)
        found = _shingles(_FENCE.sub(r"\1", _TARGET.sub("]", output)))
        shared = (true & found).total()
        precisions.append(shared / found.total())
        recalls.append(shared / true.total())
    precision, recall = mean(precisions), mean(recalls)
    return 2 * precision * recall / (precision + recall or 1)


def without_list_numbers(outputs: list[str]) -> list[str]:
    """Remove the numbers of ordered lists. They count as words, and the true text lacks them."""
    return [_LIST_NUMBER.sub("", output) for output in outputs]


def code_kept(samples: list[Sample], outputs: list[str]) -> tuple[int, int]:
    """Return how many code blocks a Markdown parser reads back line for line, and of how many."""
    parser = MarkdownIt()
    kept = 0
    for sample, output in zip(samples, outputs, strict=True):
        fenced = Counter(_lines(t.content) for t in parser.parse(output) if t.type == "fence")
        kept += (fenced & Counter(map(_lines, sample.code))).total()
    return kept, sum(len(sample.code) for sample in samples)


def titles_kept(samples: list[Sample], outputs: list[str]) -> tuple[int, int]:
    """Return how many pages have their title as a heading, and of how many. F1 hides a lost one."""
    kept = [
        any(re.findall(r"\w+", line)[:1] == words[:1] for line in _HEADING.findall(output))
        for sample, output in zip(samples, outputs, strict=True)
        if (words := re.findall(r"\w+", sample.title))
    ]
    return sum(kept), len(kept)


def _shingles(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[start : start + 4]) for start in range(max(1, len(words) - 3)))


def _lines(code: str) -> str:
    return "\n".join(line.rstrip() for line in code.splitlines()).strip("\n")
