"""Removes tracking and session parameters from URLs, so that a page is fetched only once."""

import functools
import re
from urllib.parse import unquote

from frontierbolt.settings.links import LinkSettings
from frontierbolt.text import wildcards

# A name that selects content on some sites, such as id, ref, sid or source, does not belong here.
# fmt: off
_TRACKING = (
    "utm_*", "gclid", "gclsrc", "dclid", "gbraid", "wbraid", "gad_source", "gad_campaignid",
    "srsltid", "_ga", "_gl", "fbclid", "igshid", "msclkid", "twclid", "ttclid", "yclid",
    "li_fat_id", "mc_cid", "mc_eid", "mkt_tok", "_hsenc", "_hsmi", "__hstc", "__hssc", "__hsfp",
    "hsctatracking", "mtm_*", "pk_campaign", "pk_kwd", "pk_source", "pk_medium", "_openstat",
)
_SESSION = (
    "jsessionid", "phpsessid", "aspsessionid*", "asp.net_sessionid", "cfid",
    "cftoken", "oscsid", "zenid",
)
# fmt: on
_PATH_PARAMETER = re.compile(r";([^;/=]+)=[^;/]*")
_QUERY_PARAMETER = re.compile(r"[&;]([^&;=]*)(?:=(?:[^&;]|;(?![^&;=]+=))*)?")


class ParameterStripper:
    """Returns a normalised URL without the parameters that the settings name."""

    def __init__(self, settings: LinkSettings) -> None:
        known = (*_TRACKING, *_SESSION) if settings.strip_known else ()
        self._names = wildcards([*known, *settings.strip_params])
        self._cached_strip = functools.lru_cache(maxsize=1024)(self._strip)

    def __call__(self, url: str) -> str:
        return self._cached_strip(url) if "?" in url or ";" in url else url

    def _strip(self, url: str) -> str:
        path, mark, query = url.partition("?")
        path = _PATH_PARAMETER.sub(self._kept, path)
        query = _QUERY_PARAMETER.sub(self._kept, f"&{query}")[1:]
        return path + mark + query if query else path

    def _kept(self, parameter: re.Match[str]) -> str:
        return "" if self._names.fullmatch(unquote(parameter[1])) else parameter[0]
