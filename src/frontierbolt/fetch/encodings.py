"""Decodes Content-Encoding without holding much more than the size limit in memory.

An HTTP client's own decoding limits only one of the two sizes, compressed and decompressed.
"""

import zlib

import brotli

ACCEPTED = "gzip, deflate, br"

_MAX_LAYERS = 3
_MAX_GZIP_MEMBERS = 1000
_GZIP_MAGIC = b"\x1f\x8b"
_UNSUPPORTED = ("zstd", "compress", "x-compress", "dcb", "dcz")


class EncodingError(Exception):
    pass


def decode(body: bytes, content_encoding: str, limit: int) -> tuple[bytes, bool]:
    """Return up to `limit` bytes of the decoded body, and whether that is all of it."""
    layers = content_encoding.lower().replace(",", " ").split()
    if len(layers) > _MAX_LAYERS:
        raise EncodingError(f"{len(layers)} layers of Content-Encoding")
    whole = True
    for layer in reversed(layers):
        if not body:
            break
        try:
            body, ended = _decode_layer(body, layer, limit + 1)
        except (zlib.error, brotli.error):
            raise EncodingError(f"the body is not valid {layer}") from None
        whole = whole and ended and len(body) <= limit
        body = body[:limit]
    return body, whole


def _decode_layer(body: bytes, layer: str, max_bytes: int) -> tuple[bytes, bool]:
    if layer in ("gzip", "x-gzip"):
        return _gunzip(body, max_bytes)
    if layer == "deflate":
        # The standard asks for a zlib header. Many servers leave it out.
        has_header = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
        inflater = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
        return inflater.decompress(body, max_bytes), inflater.eof
    if layer == "br":
        decoder = brotli.Decompressor()
        return decoder.process(body, output_buffer_limit=max_bytes), decoder.is_finished()
    if layer in _UNSUPPORTED:
        raise EncodingError(f"the body is in {layer}, which was not asked for")
    return body, True  # servers put `none` and charsets here, and browsers ignore them


def _gunzip(body: bytes, max_bytes: int) -> tuple[bytes, bool]:
    """Decompress a gzip stream, which may have several members and trailing padding."""
    parts = []
    for _ in range(_MAX_GZIP_MEMBERS):
        inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
        parts.append(inflater.decompress(body, max_bytes))
        max_bytes -= len(parts[-1])
        body = inflater.unused_data
        if not max_bytes or not body.startswith(_GZIP_MAGIC):
            return b"".join(parts), inflater.eof
    return b"".join(parts), False
