"""Finds a page's login form, and fills it in as a browser would. No I/O.

This uses lxml, whose work is bounded on any markup. The parser's library needs a child process for
that, which only the parser's thread may use.
"""

import codecs
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from urllib.parse import urlencode

import lxml.html
from lxml.html import HtmlElement

from frontierbolt.fetch.transport import Response
from frontierbolt.parse.charset import decode_page
from frontierbolt.parse.urls import normalise

_MAX_CHARACTERS = 1_000_000  # without scripts and styles. Hidden fields can be very long
_MAX_FORMS = 20
_MAX_CONTROLS = 500
_UNSEEN = re.compile(  # lxml would drop what comes after </html>
    r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1[^<>]*>|\Z)|</html>", re.IGNORECASE | re.DOTALL
)
_FORM_END = re.compile(r"</form\s*>", re.IGNORECASE)
_MAX_TEXT_FIELDS = 3  # a user, and perhaps a company and a code
_NOT_TEXT = {"hidden", "password", "checkbox", "radio", "submit", "image", "button", "reset"}
_USER_FIELD = re.compile(r"user|mail", re.IGNORECASE)
_MAYBE_USER_FIELD = re.compile(r"log|account|ident", re.IGNORECASE)
_OTHER_BUTTON = re.compile(r"cancel|forgot|regist|sign.?up|search", re.IGNORECASE)
_OTHER_PURPOSE = re.compile(
    r"regist|sign.?up|new.?(password|e?mail)|(change|delete).?(password|e?mail|account)",
    re.IGNORECASE,
)
_HIDING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden", re.IGNORECASE)
_MARGIN_TAGS = ("header", "nav", "aside", "footer", "dialog")
_MARGIN_NAME = re.compile(
    r"(^|\s)((site|page|top|left|right)[-_]?)?"
    r"(header|footer|side-?bar|nav(bar|igation)?|menu|banner|modal|dropdown|widget)(\s|$)",
    re.IGNORECASE,
)


class Markup:
    """The start of the HTML page in a response."""

    def __init__(self, url: str, response: Response) -> None:
        self.url = url
        self.codec, text = decode_page(response.header("Content-Type"), response.body)
        text = _UNSEEN.sub("", text)[:_MAX_CHARACTERS]
        visible = _FORM_END.sub("</form><form-end></form-end>", text).encode(errors="replace")
        parser = lxml.html.HTMLParser(encoding="utf-8")
        self.root = lxml.html.document_fromstring(visible + b"<p>", parser)  # never empty

    def resolve(self, link: str) -> str | None:
        bases = self.root.xpath("//base/@href")
        return normalise(link, (bases and normalise(bases[0], self.url)) or self.url)

    def forms(self) -> list["Form"]:
        """As in a browser, a form's controls go on to its end tag, even if its parent ends."""
        forms = self.root.findall(".//form")[:_MAX_FORMS]
        by_id = {form.get("id"): form for form in reversed(forms)}
        controls, current = defaultdict(list), None
        tags = "form", "form-end", "input", "button", "select", "textarea"
        for element in islice(self.root.iter(*tags), _MAX_CONTROLS):
            if element.tag in ("form", "form-end"):
                current = element if element.tag == "form" else None
            elif "disabled" not in element.attrib:
                owner = element.get("form")
                controls[by_id.get(owner) if owner else current].append(element)
        return [Form(self, form, controls[form]) for form in forms]

    def login_form(self) -> "Form | None":
        """Return the form that is most likely the one for logging in, if any may be."""
        forms = [form for form in self.forms() if form.may_be_for_login]
        return min(forms, key=Form.doubts, default=None)


def is_in_margin(element: HtmlElement) -> bool:
    """Return whether the element is in a header, sidebar, menu or the like."""
    return any(map(is_margin, [element, *element.iterancestors()]))


def is_margin(element: HtmlElement) -> bool:
    if element.tag in ("html", "body"):  # their classes describe the layout
        return False
    names = " ".join(element.get(name, "") for name in ("id", "class", "role"))
    return element.tag in _MARGIN_TAGS or bool(_MARGIN_NAME.search(names))


@dataclass(frozen=True)
class FilledForm:
    content_type: str
    body: bytes


class Form:
    def __init__(self, page: Markup, element: HtmlElement, controls: list[HtmlElement]) -> None:
        self.element = element
        self._page = page
        self._controls = controls
        shown = [each for each in self._controls if each.tag == "input" and not _is_hidden(each)]
        self._passwords = [each for each in shown if _type(each) == "password"]
        self.text_fields = [each for each in shown if _type(each) not in _NOT_TEXT]
        buttons = (each for each in self._controls if _type(each) in ("submit", "image"))
        self._button = min(buttons, key=_is_for_other_use, default=None)

    @property
    def may_be_for_login(self) -> bool:
        """A form with two passwords is for changing one, and one with many fields for joining."""
        return len(self._passwords) == 1 and len(self.text_fields) <= _MAX_TEXT_FIELDS

    @property
    def has_other_purpose(self) -> bool:
        """Whether its names say that it is for signing up, or for changing an account."""
        names = self._names()
        for field in *self._passwords, *self.text_fields:
            names += [field.get("name", ""), field.get("autocomplete", "")]
        return not self._says_login() and any(map(_OTHER_PURPOSE.search, names))

    def doubts(self) -> tuple[int, ...]:
        odd_fields = abs(len(self.text_fields) - 1)
        in_margin = is_in_margin(self.element)
        return self.has_other_purpose, in_margin, odd_fields, not self._says_login()

    @property
    def action(self) -> str | None:
        """The URL that the form is sent to, or None if that is not an http or https URL."""
        action = self._attribute("action").strip()
        return self._page.resolve(action) if action else self._page.url

    @property
    def works_without_script(self) -> bool:
        is_named = all(field.get("name") for field in self._passwords)
        return self._attribute("method").lower() == "post" and is_named and bool(self.action)

    def filled(self, user: str, password: str) -> FilledForm:
        codec = self._codec()
        pairs = [
            (name.encode(codec, "xmlcharrefreplace"), value.encode(codec, "xmlcharrefreplace"))
            for name, value in self._entries(user, password)
        ]
        if self._attribute("enctype").lower() != "multipart/form-data":
            return FilledForm("application/x-www-form-urlencoded", urlencode(pairs).encode())
        boundary = secrets.token_hex(16).encode()
        part = b'--%s\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
        parts = [part % (boundary, name.replace(b'"', b"%22"), value) for name, value in pairs]
        body = b"".join([*parts, b"--%s--\r\n" % boundary])
        return FilledForm(f"multipart/form-data; boundary={boundary.decode()}", body)

    def _entries(self, user: str, password: str) -> Iterator[tuple[str, str]]:
        typed = {self._passwords[0]: password, self._user_field(): user}
        for control in self._controls:
            name, kind = control.get("name"), _type(control)
            if not name:
                continue
            if control in typed:
                yield name, typed[control]
            elif control is self._button and kind == "image":
                yield from ((f"{name}.{axis}", "1") for axis in "xy")
            else:
                yield from ((name, value) for value in self._values(control))

    def _values(self, control: HtmlElement) -> list[str]:
        match _type(control):
            case "checkbox" | "radio":
                return [control.get("value", "on")] if "checked" in control.attrib else []
            case "select":
                options = control.xpath(".//option[@selected]") or control.xpath("(.//option)[1]")
                return [option.get("value", option.text_content().strip()) for option in options]
            case "textarea":
                return [control.text_content()]
            case "submit" | "image" | "button" | "reset" if control is not self._button:
                return []
        return [control.get("value", "")]

    def _user_field(self) -> HtmlElement | None:
        password_at = self._controls.index(self._passwords[0])

        def likelihood(field: HtmlElement) -> tuple[int, ...]:
            name, lead = field.get("name", ""), password_at - self._controls.index(field)
            return (
                "username" in field.get("autocomplete", ""),
                not is_in_margin(field),  # one form may hold the whole page
                _type(field) == "email" or bool(_USER_FIELD.search(name)),
                bool(_MAYBE_USER_FIELD.search(name)),
                not field.get("value"),
                lead > 0,
                -abs(lead),
            )

        return max(self.text_fields, key=likelihood, default=None)

    def _codec(self) -> str:
        accepted = self.element.get("accept-charset", "").replace(",", " ").split()
        for name in *accepted, self._page.codec:
            with suppress(LookupError, ValueError):
                if "a".encode(name) == b"a":  # a page in UTF-16 is answered in UTF-8
                    return codecs.lookup(name).name
        return "utf-8"

    def _attribute(self, name: str) -> str:
        own = self.element.get(name, "")
        return own if self._button is None else self._button.get(f"form{name}", own)

    def _names(self) -> list[str]:
        return [self.element.get(name, "").partition("?")[0] for name in ("id", "name", "action")]

    def _says_login(self) -> bool:
        return bool(re.search(r"log.?in|sign.?in", " ".join(self._names()), re.IGNORECASE))


def _is_for_other_use(button: HtmlElement) -> bool:
    label = " ".join([button.get("name", ""), button.get("value", ""), button.text_content()])
    return bool(_OTHER_BUTTON.search(label))


def _type(control: HtmlElement) -> str:
    if control.tag in ("input", "button"):
        return control.get("type", "submit" if control.tag == "button" else "text").lower()
    return str(control.tag)


def _is_hidden(control: HtmlElement) -> bool:
    """Return whether a person would not see the field. Some are traps for programs."""
    if control.get("tabindex") == "-1":
        return True
    for element in control, *control.iterancestors():
        if element.tag == "form":  # a script may show the whole form
            break
        if "hidden" in element.attrib or _HIDING_STYLE.search(element.get("style", "")):
            return True
    return False
