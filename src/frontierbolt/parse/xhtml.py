"""Rewrites XHTML so that the HTML parser builds the tree that an XML parser would.

An XML parser is not used, because it would lose entities such as &nbsp; and reject small mistakes.
"""

import html
import re

_XML_ONLY = re.compile(
    r"""<!--.*?(?:-->|\Z)
      | <!\[CDATA\[(?P<text>.*?)(?:\]\]>|\Z)
      | <(?P<name>[A-Za-z][^\s/<>]*+)(?:[^<>"']|"[^<"]*+"|'[^<']*+')*+(?<=/)>""",
    re.DOTALL | re.VERBOSE,
)


def as_html(markup: str) -> str:
    """Give each self-closing tag an end tag, and turn CDATA sections into text."""
    return _XML_ONLY.sub(_rewrite, markup)


def _rewrite(match: re.Match[str]) -> str:
    if match["text"] is not None:
        return html.escape(match["text"], quote=False)
    # HTML reads </br> as another <br>, and ignores the end tags of other void elements.
    if match["name"] in (None, "br"):
        return match[0]
    return f"{match[0][:-2]}></{match['name']}>"
