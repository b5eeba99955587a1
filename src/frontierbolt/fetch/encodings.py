"""Undoes Content-Encoding without ever holding much more than the size limit.

aiohttp can decompress too, but then it shows neither how much has arrived nor what came before
the point at which a body was cut.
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
    """The first `limit` bytes of what `body` encodes, and whether they are all of it."""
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


def _decode_layer(body: bytes, layer: str, most: int) -> tuple[bytes, bool]:
    if layer in ("gzip", "x-gzip"):
        return _gunzip(body, most)
    if layer == "deflate":
        # The standard asks for a zlib header. Many servers leave it out.
        has_header = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
        inflater = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
        return inflater.decompress(body, most), inflater.eof
    if layer == "br":
        decoder = brotli.Decompressor()
        return decoder.process(body, output_buffer_limit=most), decoder.is_finished()
    if layer in _UNSUPPORTED:
        raise EncodingError(f"the body is in {layer}, which was not asked for")
    return body, True  # servers put `none` and charsets here, and browsers pay no heed


def _gunzip(body: bytes, most: int) -> tuple[bytes, bool]:
    """A gzip stream may be several members in a row, and may be followed by padding."""
    parts = []
    for _ in range(_MAX_GZIP_MEMBERS):
        inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
        parts.append(inflater.decompress(body, most))
        most -= len(parts[-1])
        body = inflater.unused_data
        if not most or not body.startswith(_GZIP_MAGIC):
            return b"".join(parts), inflater.eof
    return b"".join(parts), False
