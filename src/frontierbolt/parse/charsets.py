"""Bytes to text as browsers do it: the byte order mark, then the header, then the meta tag."""

import codecs
import re

import webencodings

# Browsers look ahead 1024 bytes, but start again if they meet the tag later in the head.
_META_WINDOW_BYTES = 16 * 1024

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([^\s"';]+)""", re.IGNORECASE)
_META_OR_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|<meta[\s/]([^<>]*)>", re.IGNORECASE | re.DOTALL)
_ATTRIBUTE = re.compile(r"""([^\s/=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s/]*))?""")
_XML_DECLARATION = re.compile(r"""<\?xml[^>]*encoding\s*=\s*["']([^"']+)""")
# The Encoding Standard decodes GBK with its superset.
_SUPERSETS = {"gbk": "gb18030"}


def decode(content: bytes, content_type: str = "") -> tuple[str, str]:
    """The text of an HTML document, and the name of the Python codec that gave it."""
    for mark, name in _MARKS:
        if content.startswith(mark):
            return content[len(mark) :].decode(name, "replace"), name
    codec = _named_in(content_type) or _declared(content[:_META_WINDOW_BYTES].decode("latin-1"))
    if codec is not None:
        return content.decode(codec, "replace"), codec
    try:
        # Incremental, so that a body cut short inside a character is still taken for UTF-8.
        return codecs.getincrementaldecoder("utf-8")().decode(content), "utf-8"
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace"), "cp1252"


def _declared(head: str) -> str | None:
    codec = None
    for tag in _META_OR_COMMENT.finditer(head):
        attributes = {
            name.lower(): value.strip("\"'") for name, value in _ATTRIBUTE.findall(tag[1] or "")
        }
        if "charset" in attributes:
            codec = _codec(attributes["charset"])
        elif attributes.get("http-equiv", "").lower() == "content-type":
            codec = _named_in(attributes.get("content", ""))
        if codec:
            break
    if codec is None and (declaration := _XML_DECLARATION.match(head)):
        codec = _codec(declaration[1])
    # A document whose declaration could be read as ASCII is not UTF-16, whatever it says.
    return "utf-8" if codec and codec.startswith("utf-16") else codec


def _named_in(content_type: str) -> str | None:
    match = _CHARSET.search(content_type)
    return _codec(match[1]) if match else None


def _codec(label: str) -> str | None:
    encoding = webencodings.lookup(label) if label.isascii() else None
    if encoding is None or encoding.name == "replacement":
        return None
    if encoding.name == "x-user-defined":
        return "cp1252"
    return _SUPERSETS.get(encoding.name, encoding.codec_info.name)
