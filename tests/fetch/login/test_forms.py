"""Which form is filled in, and what is sent."""

from email import message_from_bytes

import pytest

from frontierbolt.fetch.login.forms import Markup
from frontierbolt.fetch.transport import Response

URL = "https://a.test/app/login?next=/x"
FIELDS = "<input name=u><input type=password name=p>"


def form_in(markup, charset="utf-8"):
    headers = [("Content-Type", f"text/html; charset={charset}")]
    return Markup(URL, Response(200, headers, markup.encode(charset))).login_form()


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        (f"<input type=hidden name=t value='a&amp;b'>{FIELDS}", "t=a%26b&u=me&p=pw"),
        (
            "<input name=firm value=x><input type=EMAIL name=e><input type=Password name=p>",
            "firm=x&e=me&p=pw",
        ),
        (
            "<input name=a><input name=b autocomplete=username><input type=password name=p>",
            "a=&b=me&p=pw",
        ),
        (f"<p style='display: none'><input name=email></p>{FIELDS}", "email=&u=me&p=pw"),
        ("<input type=password name=p>", "p=pw"),
        (f"<input name=firm>{FIELDS}<input name=code>", "firm=&u=me&p=pw&code="),
        ("<input name=u><input name=firm value=x><input type=password name=p>", "u=me&firm=x&p=pw"),
        (
            "<input name=Login.User><input name=Login.Firm><input type=password name=p>",
            "Login.User=me&Login.Firm=&p=pw",
        ),
        (
            f"<header><input name=email><button name=s>Search</button></header>{FIELDS}"
            "<input type=submit name=no value=Cancel><input type=submit name=go>",
            "email=&u=me&p=pw&go=",
        ),
        (
            f"{FIELDS}<button type=button name=x></button>"
            "<button name=go value=1></button><input type=submit name=no>",
            "u=me&p=pw&go=1",
        ),
        (f"{FIELDS}<input type=image name=i>", "u=me&p=pw&i.x=1&i.y=1"),
        (
            f"{FIELDS}<input type=checkbox name=a checked><input type=checkbox name=b>",
            "u=me&p=pw&a=on",
        ),
        (
            f"{FIELDS}<select name=a><option>1<option value=2 selected></select>"
            "<select name=b><option> x </select>",
            "u=me&p=pw&a=2&b=x",
        ),
        (f"{FIELDS}<input type=hidden name=a disabled><!-- <input type=password> -->", "u=me&p=pw"),
        (
            f"{FIELDS}</form><input type=hidden name=t value=1 form=f><input name=q>",
            "u=me&p=pw&t=1",
        ),
    ],
)
def test_the_entries_are_a_browsers(fields, sent):
    assert form_in(f"<form id=f>{fields}</form>").filled("me", "pw").body.decode() == sent


@pytest.mark.parametrize(
    ("attribute", "charset", "sent"),
    [
        ("", "utf-8", b"u=%C3%A9&p=%CE%BB"),
        ("", "iso-8859-1", b"u=%E9&p=%26%23955%3B"),
        ("", "utf-16", b"u=%C3%A9&p=%CE%BB"),
        ("accept-charset='hex unknown UTF-8'", "iso-8859-1", b"u=%C3%A9&p=%CE%BB"),
    ],
)
def test_the_pages_charset_is_used(attribute, charset, sent):
    assert form_in(f"<form {attribute}>{FIELDS}", charset).filled("é", "λ").body == sent


def test_a_multipart_form():
    filled = form_in(f"<form enctype=multipart/form-data>{FIELDS}").filled("me", "p&w")
    message = message_from_bytes(f"Content-Type: {filled.content_type}\n\n".encode() + filled.body)
    parts = message.get_payload()
    names = [part.get_param("name", header="Content-Disposition") for part in parts]
    assert (names, [part.get_payload() for part in parts]) == (["u", "p"], ["me", "p&w"])


@pytest.mark.parametrize(
    ("markup", "action"),
    [
        (f"<form>{FIELDS}", URL),
        (f"<base href=/b/><form action=' '>{FIELDS}", URL),
        (f"<form action=check>{FIELDS}", "https://a.test/app/check"),
        (f"<base href=/b/><form action=check>{FIELDS}", "https://a.test/b/check"),
        (f"<form action=/a>{FIELDS}<button formaction=/b>", "https://a.test/b"),
        (f"<table><form action=/a><tr><td>{FIELDS}</table>", "https://a.test/a"),
        (f"<script>{'<p>' * 100_000}</script><form action=/a>{FIELDS}", "https://a.test/a"),
        (f"<form action=javascript:go()>{FIELDS}", None),
        (f"<form><input type=hidden name=state value={'A' * 300_000}>{FIELDS}", URL),
        (f"<div><form></div><div>{FIELDS}</div></form><input type=password>", URL),
        (f"<html><body></body></html><form>{FIELDS}", URL),
    ],
    ids=range(11),
)
def test_the_action(markup, action):
    assert form_in(markup).action == action


@pytest.mark.parametrize(
    "other",
    [
        "<form action=/search><input name=q></form>",
        f"<form action=/a>{FIELDS}<input type=password name=again></form>",
        f"<form action=/register>{FIELDS}</form>",
        "<form action=/a><input name=u><input type=password autocomplete=new-password></form>",
        f"<form action=/a><input name=name>{FIELDS}</form>",
        f"<header><form action=/a>{FIELDS}</form></header>",
    ],
)
def test_the_right_form_among_several(other):
    right = f"<form action=/right>{FIELDS}</form>"
    assert form_in(other + right).action == form_in(right + other).action == "https://a.test/right"


def test_of_two_like_forms_the_one_named_for_logging_in_is_taken():
    markup = f"<form action=/join>{FIELDS}</form><form action=/login>{FIELDS}</form>"
    assert form_in(markup).action == "https://a.test/login"


@pytest.mark.parametrize("markup", ["", "\0", "<?xml version='1.0'?>", "<frameset></frameset>"])
def test_a_page_with_no_form(markup):
    assert form_in(markup) is None
