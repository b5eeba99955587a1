"""The exceptions for a page that cannot be parsed."""

from frontierbolt.errors import FrontierboltError


class PageError(FrontierboltError):
    """The page itself is at fault, so fetching it again would not help."""


class ChildError(Exception):
    """The parser's child process cannot run. No page is at fault."""
