"""Decides whether a login form stands in a page's way. No I/O.

Sites have no standard way to say so, and these rules are a guess from addresses and markup. They
must tell a wall from a login box in a page's margin, and from the login page reached by a link.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from lxml.html import HtmlElement

from frontierbolt.fetch.login.forms import Markup, is_in_margin, is_margin
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.transport import Response
from frontierbolt.parse.html import Document
from frontierbolt.parse.urls import normalise
from frontierbolt.patterns import Pattern
from frontierbolt.settings.access import AccessSettings

_LOGIN = (
    r"log[-_ ]?[io]n|sign[-_ ]?[io]n|authenticat(?:e|ion)|anmeld(?:en|ung)|einloggen|inloggen"
    r"|connexion|iniciar[-_ ]sesi[oó]n|entrar|accedi|logowanie|войти|вход|ログイン|登录|로그인"
)
_SAYS_LOGIN = re.compile(rf"(?<![a-z])(?:{_LOGIN})(?![a-z])", re.IGNORECASE)
_ASKS_FOR_LOGIN = re.compile(rf"{_SAYS_LOGIN.pattern}|session|password", re.IGNORECASE)
# An address at which a password field is to be expected.
_ACCOUNT_PAGE = re.compile(
    rf"(?:[/=:_-]|user)(?:{_LOGIN}|sessions?/new|register|sign[-_]?up|password(?:[-_/]\w+)?)"
    r"(?:\.\w+)?/?(?:$|[?&;])",
    re.IGNORECASE,
)
_SIGN_ON_ADDRESS = re.compile(
    rf"(?:[/.=:_-]|user)(?:{_LOGIN}|sessions?/new|sso|idp|saml2?|o?auth2?|authorize|[2m]fa|otp)"
    r"(?:$|[/.?&;])",
    re.IGNORECASE,
)
_RETURN_PARAMETER = re.compile(
    r"next|re(turn|dir)|continue|service|goto|came_from|destination|back", re.IGNORECASE
)
_SIGN_ON_PARAMETERS = {"SAMLRequest", "client_id"}
_FILE = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|csv|zip|gz|jpe?g|png|gif|webp|svg|mp[34])$", re.IGNORECASE
)
_MAY_HAVE_FORM = re.compile(rb"type\s*=\s*[\"']?password|SAMLRequest", re.IGNORECASE)
_MAY_REFRESH = re.compile(rb"http-equiv\s*=\s*[\"']?refresh", re.IGNORECASE)
_HEADINGS = ("h1", "h2", "h3")

# Characters of a page's own text: outside its forms, links, headings and margins.
_A_FEW_WORDS = 200
_A_FEW_PARAGRAPHS = 2000
_A_FEW_LINKS = 3


class Wall(NamedTuple):
    url: str  # of the form
    is_in_place: bool  # it came as the page itself, so it may also be just that page

    def __str__(self) -> str:
        if self.is_in_place:
            return "is answered with a login form"
        return f"leads to the login form at {without_query(self.url)}"


class Walls:
    """The rules, with the user's corrections. Every URL is normalised."""

    def __init__(self, settings: AccessSettings) -> None:
        self._login_url = normalise(settings.login_url)
        self._logout = Pattern(settings.logout_links) if settings.logout_links else None
        self._ignored = [Pattern(text) for text in settings.not_login_pages]
        self._named = [Pattern(text) for text in settings.login_pages]

    def is_exempt(self, url: str, target: str | None) -> bool:
        """Return whether the page's answer stands, wherever its redirect to `target` ends.

        The pages for logging in and out redirect in their own right, perhaps with a ticket that
        works only once. Nor does an ended session lead to a file, or to the page's own address.
        """
        if target and (_is_file(target) or _is_respelling(url, target)):
            return True
        if self._is_ignored(url) or (self._logout and self._logout.search(url)):
            return True
        is_sign_on = _asks_for_sign_on(url) and _SIGN_ON_ADDRESS.search(without_query(url))
        is_own = is_sign_on or self._is_for_accounts(url)
        return bool(is_own and not (target and _names_way_back(target, url)))

    def in_place(self, url: str, response: Response) -> Wall | None:
        """Return the wall, if the answer for `url` is a login form and `url` is not the form's."""
        if self.is_exempt(url, None) or not (page := _page_with_form(url, response)):
            return None
        return Wall(url, is_in_place=True) if is_only_for_login(page) else None

    def after_redirects(self, chain: Sequence[str], response: Response | None) -> Wall | None:
        """Return the wall at the end of a chain of redirects, which starts with the page's URL.

        `response` is the answer for the last URL, or None if that could not be requested.
        """
        start, *hops = chain
        end = hops[-1]
        if self.is_exempt(start, hops[0]) or any(map(self._is_ignored, hops)):
            return None
        is_sign_on = bool(_SIGN_ON_ADDRESS.search(unquote(end)))
        will_return = any(_names_way_back(hop, start) or _asks_for_sign_on(hop) for hop in hops)
        if any(pattern.search(hop) for pattern in self._named for hop in hops):
            is_wall = True
        elif response is None or response.status >= 500:
            is_wall = is_sign_on or will_return or self._is_given(end)
        elif page := _page_with_form(end, response):
            is_elsewhere = split_origin(end)[0] != split_origin(start)[0]
            is_likely = is_sign_on or will_return or self._is_given(end)
            is_wall = is_likely or is_only_for_login(page, is_expected=is_elsewhere)
        else:  # a script may draw the form, or it may ask for the user's name first
            is_wall = is_sign_on and (will_return or _is_blank(end, response))
        return Wall(end, is_in_place=False) if is_wall else None

    def _is_ignored(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._ignored)

    def _is_for_accounts(self, url: str) -> bool:
        is_named = any(pattern.search(url) for pattern in self._named)
        return is_named or self._is_given(url) or bool(_ACCOUNT_PAGE.search(unquote(url)))

    def _is_given(self, url: str) -> bool:
        """Return whether this is the URL of `--login`. A home page has other uses too."""
        given = self._login_url
        return given in (url, without_query(url)) and split_origin(url)[1] != "/"


def is_only_for_login(page: Markup, *, is_expected: bool = False) -> bool:
    """Return whether a login form is what the page is for, and not a box beside its content."""
    form = page.login_form()
    if form is None:
        return page.root.find(".//input[@name='SAMLRequest']") is not None
    if form.has_other_purpose:
        return False
    content = _Content(page.root)
    if is_in_margin(form.element):
        return not content.text and bool(_SAYS_LOGIN.search(content.titles))
    if _SAYS_LOGIN.search(content.titles):
        return len(content.text) < _A_FEW_PARAGRAPHS
    if len(content.text) < _A_FEW_WORDS and (is_expected or _ASKS_FOR_LOGIN.search(content.text)):
        return True
    return not content.text and content.links <= _A_FEW_LINKS


def next_url(url: str, response: Response) -> str | None:
    """Return where a browser would go on to at once, by a redirect or a refresh."""
    if response.location:
        return normalise(response.location, url)
    document = Document()
    document.add_refresh(response.header("Refresh") or "")
    if is_html(response.header("Content-Type")) and _MAY_REFRESH.search(response.body):
        for meta in Markup(url, response).root.xpath("//meta[not(ancestor::noscript)]"):
            if meta.get("http-equiv", "").lower() == "refresh":
                document.add_refresh(meta.get("content", ""))
    target = document.redirect and normalise(document.redirect, url)
    return target if target and target != url else None


def is_html(content_type: str | None) -> bool:
    return "html" in (content_type or "html").lower()


def without_query(url: str) -> str:
    """Return a URL as a message may show it. A sign-on's query can hold a ticket."""
    return url.partition("?")[0].partition(";")[0]


class _Content:
    """What a page has besides its forms and margins."""

    def __init__(self, root: HtmlElement) -> None:
        titles, texts, self.links = [], [], 0
        elements = [root]
        while elements:
            element = elements.pop()
            texts.append(element.tail or "")
            if not isinstance(element.tag, str) or is_margin(element):
                continue
            if element.tag in ("title", "h1"):
                titles.append(element.text_content())
            elif element.tag == "a":
                self.links += 1
            elif element.tag not in ("form", "noscript", *_HEADINGS):
                texts.append(element.text or "")
                elements += element
        self.titles = " ".join(titles)
        self.text = " ".join(re.findall(r"\w+", " ".join(texts)))


def _page_with_form(url: str, response: Response) -> Markup | None:
    if not (is_html(response.header("Content-Type")) and _MAY_HAVE_FORM.search(response.body)):
        return None
    page = Markup(url, response)
    return page if page.login_form() or b"SAMLRequest" in response.body else None


def _is_blank(url: str, response: Response) -> bool:
    if response.status != 200 or b"<script" not in response.body:
        return False
    content = _Content(Markup(url, response).root)
    return not content.text and not content.links


def _is_file(url: str) -> bool:
    address = without_query(url)
    return bool(_FILE.search(split_origin(address)[1])) and not _SIGN_ON_ADDRESS.search(address)


def _is_respelling(url: str, target: str) -> bool:
    """Return whether the target differs only by `https` or a last slash."""
    page, other = urlsplit(url), urlsplit(target)
    return (
        other.scheme in (page.scheme, "https")
        and (page.netloc, page.query) == (other.netloc, other.query)
        and page.path.rstrip("/") == other.path.rstrip("/")
        and url != target
    )


def _query(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))


def _asks_for_sign_on(url: str) -> bool:
    return not _SIGN_ON_PARAMETERS.isdisjoint(_query(url))


def _names_way_back(url: str, page: str) -> bool:
    path = unquote(urlsplit(page).path)
    pairs = _query(url).items()
    return any(_RETURN_PARAMETER.search(name) and path in unquote(value) for name, value in pairs)
