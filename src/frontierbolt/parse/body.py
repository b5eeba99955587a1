"""Encodes a page's body as a tuple's `content`: base64, optionally compressed with brotli first.

Storm parses and rewrites every character that passes between two Python bolts. Compression costs
less than that, and shrinks a typical page to about a third.
"""

import binascii

import brotli

_PACKED = "br:"  # base64 never contains a colon
_MIN_PACKED_BYTES = 1024


def encode_body(body: bytes, *, pack: bool = False) -> str:
    if pack and len(body) >= _MIN_PACKED_BYTES:
        return _PACKED + _base64(brotli.compress(body, quality=1, lgwin=18))
    return _base64(body)


def decode_body(content: str | bytes) -> bytes:
    if isinstance(content, bytes):  # it has not been through Storm
        return content
    if isinstance(content, str) and content.startswith(_PACKED):
        body: bytes = brotli.decompress(binascii.a2b_base64(content[len(_PACKED) :]))
        return body
    return binascii.a2b_base64(content)


def _base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode("ascii")
