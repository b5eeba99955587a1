"""Reads the attribute `srcset`, which lists an image in several sizes."""

import re

# A candidate's URL may hold commas. It ends at white space, and its size ends at a comma.
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|\s*+(\d+\.?\d*)?[^,]*+)")


def images_in(srcset: str) -> dict[str, float]:
    """Return each link, with the image's width or pixel density."""
    return {link.rstrip(","): float(size or 1) for link, size in _CANDIDATE.findall(srcset)}


def largest_image(srcset: str) -> str:
    images = images_in(srcset)
    return max(images, key=images.__getitem__, default="")
