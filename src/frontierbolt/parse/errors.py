"""The exception for a page that cannot be parsed."""

from frontierbolt.errors import FrontierboltError


class PageError(FrontierboltError):
    """The page itself is at fault, so fetching it again would not help."""
