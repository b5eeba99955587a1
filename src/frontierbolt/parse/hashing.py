"""Computes a record's `content_hash`, which is equal for pages with the same content."""

import hashlib


def hash_of_text(title: str | None, text: str) -> str:
    """Return an HTML page's hash. Markup is left out, since its tokens change at every request."""
    return hash_of_bytes(f"{title or ''}\n{text}".encode(errors="replace"))


def hash_of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
