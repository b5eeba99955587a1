"""Which links a crawl follows."""

from frontierbolt.web.urls import host_of


def seed_metadata(url: str) -> dict[str, list[str]]:
    """What a seed carries. `url` must be normalised."""
    host = host_of(url)
    return {"isSeed": ["true"], "frontierbolt.scope": [host], "frontierbolt.private": [host]}
