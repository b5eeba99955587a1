"""Pages for Chromium. 127.0.1.x is allowed and stands for the web; 127.0.0.x is private."""

import itertools
from urllib.parse import unquote

from support.servers import reply

RENDER = {
    "frontierbolt.render": True,
    "frontierbolt.private.allow": "127.0.1.0/24",
    "http.use.cookies": True,
    "http.content.limit": 100_000,
}
TRIMMED = "protocol.http.trimmed.reason"
NOTES = "protocol.x-crawler-incomplete"
SEEDED = {"frontierbolt.private": ["127.0.0.1"]}

HOSTS = (f"127.0.1.{number}" for number in itertools.count(1))


def page(script, markup="", **headers):
    """A page whose script can call `show` and `get`. What it shows ends up in an <output>."""
    helpers = """
        const show = text => document.querySelector('output').append(text);
        const get = (...args) => fetch(...args).then(r => r.text(), () => 'failed');"""
    body = f"<!doctype html><output></output>{markup}<script>{helpers}{script}</script>"
    return reply(body=body, **headers)


def script(source, **headers):
    return reply(body=source, Content_Type="text/javascript", **headers)


def notes(result):
    """What the page's record will have in `incomplete`."""
    return [unquote(note) for note in result.metadata.get(NOTES, ())]


def shown(result):
    assert result.status == "FETCHED", result.metadata
    return result.body.decode().partition("<output>")[2].partition("</output>")[0]
