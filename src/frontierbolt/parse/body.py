"""A page's body as a tuple's `content`: base64, which may be of the body packed with brotli.

Storm parses and rewrites every character that passes between two Python bolts. Packing costs less
than that does, and leaves about a third of a typical page.
"""

import binascii

import brotli

_PACKED = "br:"  # no base64 has a colon
_LEAST_WORTH_PACKING = 1024


def encode_body(body: bytes, *, pack: bool = False) -> str:
    if pack and len(body) >= _LEAST_WORTH_PACKING:
        return _PACKED + _base64(brotli.compress(body, quality=1, lgwin=18))
    return _base64(body)


def decode_body(content: str) -> bytes:
    if isinstance(content, str) and content.startswith(_PACKED):
        body: bytes = brotli.decompress(binascii.a2b_base64(content[len(_PACKED) :]))
        return body
    return binascii.a2b_base64(content)


def _base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode("ascii")
